package main

import (
	"context"
	"log"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	fn "knative.dev/func/pkg/functions"
	"knative.dev/func/pkg/knative"
	"knative.dev/func/pkg/oci"
)

// scorers are the functions that run the network.
var scorers = map[string]bool{"score": true, "epicenter": true}

// hasONNX reports whether a function gets ONNX Runtime. The library is this machine's, so the image must be for its kind.
func (o order) hasONNX(f fn.Function) bool {
	return scorers[f.Name] && o.onnxRuntime != "" && runtime.GOOS == "linux" && o.arch == runtime.GOARCH
}

func (o order) shipFunction(ctx context.Context, f fn.Function) error {
	tag, err := o.reference(f.Name)
	if err != nil {
		return err
	}
	log.Print(tag)
	f.Image, f.Namespace = tag.String(), o.namespace
	client := fn.New(
		fn.WithScaffolder(oci.NewScaffolder(false)),
		fn.WithBuilder(oci.NewBuilder("host", false)),
		fn.WithPusher(oci.NewPusher(false, false, false, oci.WithCredentialsProvider(dockerLogin))),
		fn.WithDeployer(knative.NewDeployer()),
	)
	if f, err = o.build(ctx, client, f); err != nil {
		return err
	}
	if o.save != "" {
		image, err := builtImage(f)
		if err != nil {
			return err
		}
		return o.archive(tag, image)
	}
	if f, _, err = client.Push(ctx, f); err != nil || o.namespace == "" {
		return err
	}
	f.Deploy.Image = f.Build.Image
	_, err = client.Deploy(ctx, f, fn.WithDeploySkipBuildCheck(true))
	return err
}

func (o order) build(ctx context.Context, client *fn.Client, f fn.Function) (fn.Function, error) {
	if o.hasONNX(f) {
		base, stop, err := serveBase(ctx, o.onnxRuntime)
		if err != nil {
			return f, err
		}
		defer stop()
		f.Build.BaseImage = base
	} else if scorers[f.Name] {
		log.Printf("%s will use the Go engine: ONNX Runtime is added only by a build on linux/%s", f.Name, o.arch)
	}
	if err := client.Scaffold(ctx, f, ""); err != nil {
		return f, err
	}
	return client.Build(ctx, f, fn.BuildWithPlatforms([]fn.Platform{{OS: "linux", Architecture: o.arch}}))
}

// builtImage returns the image that the builder left in the function's folder.
func builtImage(f fn.Function) (v1.Image, error) {
	index, err := layout.ImageIndexFromPath(filepath.Join(f.Root, fn.RunDataDir, fn.BuildDir, "oci"))
	if err != nil {
		return nil, err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	return index.Image(manifest.Manifests[0].Digest)
}

// dockerLogin returns what `docker login` or `podman login` saved for an image's registry.
func dockerLogin(ctx context.Context, image string) (oci.Credentials, error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return oci.Credentials{}, err
	}
	authenticator, err := authn.Resolve(ctx, authn.DefaultKeychain, ref.Context())
	if err != nil {
		return oci.Credentials{}, err
	}
	login, err := authn.Authorization(ctx, authenticator)
	if err != nil {
		return oci.Credentials{}, err
	}
	return oci.Credentials{Username: login.Username, Password: login.Password, Token: login.IdentityToken}, nil
}
