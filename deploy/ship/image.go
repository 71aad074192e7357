package main

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	fn "knative.dev/func/pkg/functions"
)

// shipProgram makes an image of a static Go program and the root certificates that func gives to functions.
func (o order) shipProgram(ctx context.Context, folder string) error {
	program := filepath.Base(folder)
	if program == "epicenter" {
		program = "serve" // the root function's image has the command's name
	}
	tag, err := o.reference(program)
	if err != nil {
		return err
	}
	log.Print(tag)
	binary, err := o.compile(ctx, folder)
	if err != nil {
		return err
	}
	templates, err := fn.NewRepository("", "")
	if err != nil {
		return err
	}
	certificates, err := fs.ReadFile(templates.FS(), "certs/ca-certificates.crt")
	if err != nil {
		return err
	}
	entrypoint := "/" + filepath.Base(folder)
	image, err := newImage(o.arch, v1.Config{Entrypoint: []string{entrypoint}, User: "1000:1000"},
		map[string][]byte{entrypoint: binary, "/etc/ssl/certs/ca-certificates.crt": certificates})
	if err != nil {
		return err
	}
	if o.save != "" {
		return o.archive(tag, image)
	}
	return remote.Write(tag, image, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
}

func (o order) compile(ctx context.Context, folder string) ([]byte, error) {
	temporary, err := os.MkdirTemp("", "ship")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(temporary)
	binary := filepath.Join(temporary, "program")
	build := exec.CommandContext(ctx, "go", "build", "-C", folder, "-o", binary,
		"-ldflags", "-s -w -X github.com/epicenter-dev/epicenter/internal/cli.version="+o.tag)
	build.Env = append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+o.arch)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(binary)
}

// serveBase makes a base image with ONNX Runtime, and serves it on loopback until stop is called.
// func takes a base only from a registry, and only from one that needs no login.
func serveBase(ctx context.Context, library string) (reference string, stop func(), err error) {
	const installed = "/usr/lib/libonnxruntime.so"
	files, err := linkedLibraries(ctx, library)
	if err != nil {
		return "", nil, err
	}
	if files[installed], err = os.ReadFile(library); err != nil {
		return "", nil, err
	}
	settings := []string{"EPICENTER_ONNXRUNTIME=" + installed, "ORT_DISABLE_TELEMETRY=1"}
	image, err := newImage(runtime.GOARCH, v1.Config{Env: settings}, files)
	if err != nil {
		return "", nil, err
	}
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	tag, err := name.NewTag(server.Listener.Addr().String() + "/onnxruntime")
	if err == nil {
		err = remote.Write(tag, image, remote.WithContext(ctx))
	}
	if err != nil {
		server.Close()
		return "", nil, err
	}
	return tag.String(), server.Close, nil
}

// linkedLibraries returns this machine's copy of what a library and a cgo program load, by their paths in an image.
func linkedLibraries(ctx context.Context, library string) (map[string][]byte, error) {
	linked, err := exec.CommandContext(ctx, "ldd", library).Output()
	if err != nil {
		return nil, fmt.Errorf("ldd %s: %w", library, err)
	}
	resolver, err := exec.CommandContext(ctx, "gcc", "-print-file-name=libresolv.so.2").Output()
	if err != nil {
		return nil, fmt.Errorf("ONNX Runtime needs cgo, and so gcc: %w", err)
	}
	files := map[string][]byte{}
	for _, source := range regexp.MustCompile(`/\S+`).FindAllString(string(linked)+string(resolver), -1) {
		target := "/usr/lib/" + path.Base(source)
		if strings.HasPrefix(path.Base(source), "ld-linux") {
			target = source // a program names its loader by the full path
		}
		if files[target], err = os.ReadFile(source); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// newImage returns an image of one layer.
func newImage(arch string, config v1.Config, files map[string][]byte) (v1.Image, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if err := w.WriteHeader(&tar.Header{Name: file[1:], Mode: 0o755, Size: int64(len(files[file]))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(files[file]); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err = mutate.ConfigFile(image, &v1.ConfigFile{OS: "linux", Architecture: arch, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}
