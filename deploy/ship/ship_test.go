//go:build integration

package main

import (
	"archive/tar"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func TestIntegrationScoreHasONNXRuntime(t *testing.T) {
	t.Chdir("../..")
	o := order{registry: "test", tag: "v1", arch: runtime.GOARCH, save: t.TempDir(), onnxRuntime: os.Getenv("EPICENTER_ONNXRUNTIME")}
	if err := o.ship(t.Context(), []string{"functions/score"}); err != nil {
		t.Fatal(err)
	}
	image, err := tarball.ImageFromPath(filepath.Join(o.save, "image-score_v1_linux_"+o.arch+".tar"), nil)
	if err != nil {
		t.Fatal(err)
	}
	config, err := image.ConfigFile()
	if err != nil {
		t.Fatal(err)
	}
	if c := config.Config; c.User != "1000:1000" || !slices.Contains(c.Env, "ORT_DISABLE_TELEMETRY=1") {
		t.Errorf("it runs as %q with %q; want no root, and no telemetry", c.User, c.Env)
	}

	content := mutate.Extract(image)
	defer content.Close()
	var files []string
	for archive := tar.NewReader(content); ; {
		header, err := archive.Next()
		if err != nil {
			break // an early end shows as a missing file
		}
		files = append(files, strings.TrimPrefix(header.Name, "/"))
	}
	if !slices.Contains(files, "func/f") || !slices.Contains(files, "usr/lib/libonnxruntime.so") {
		t.Errorf("it holds %q", files)
	}
}
