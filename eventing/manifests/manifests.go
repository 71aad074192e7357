// Package manifests holds the Kubernetes and Knative objects that Epicenter runs as. `make generate` writes them.
package manifests

import "embed"

// Files has what all sizes share at its top, and a folder for each size.
//
//go:embed *.yaml */*.yaml
var Files embed.FS
