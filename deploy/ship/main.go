// Ship builds Epicenter's images, and pushes, deploys or saves them. A function goes through func's own client,
// in the steps that `kn func deploy` takes, except that its func.yaml is never rewritten.
//
//	ship [flags] FOLDER...
//
// A FOLDER holds a function, or else a Go program. Run it at the top of the checkout.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/sync/errgroup"
	fn "knative.dev/func/pkg/functions"
)

// An order says what to make of each folder.
type order struct {
	registry, tag, arch string
	namespace           string // where to deploy functions, if anywhere
	save                string // the folder for image archives, which are then not pushed
	onnxRuntime         string // the library for the functions that score
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("ship: ")
	var o order
	flag.StringVar(&o.registry, "registry", "", "registry and path for the images")
	flag.StringVar(&o.tag, "tag", "latest", "tag of the images")
	flag.StringVar(&o.arch, "arch", runtime.GOARCH, "architecture of the cluster's nodes")
	flag.StringVar(&o.namespace, "deploy", "", "deploy the functions to this `namespace`")
	flag.StringVar(&o.save, "save", "", "write the images to this `folder`, and push nothing")
	flag.StringVar(&o.onnxRuntime, "onnxruntime", os.Getenv("EPICENTER_ONNXRUNTIME"), "ONNX Runtime's shared `library`")
	flag.Parse()
	if o.registry == "" {
		log.Fatal("no registry: name one that the cluster can pull from, as in 'make deploy REGISTRY=HOST/PATH'")
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := o.ship(ctx, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

// ship works on folders side by side. func's builder takes its settings from the environment alone,
// so the functions that need cgo have a turn of their own.
func (o order) ship(ctx context.Context, folders []string) error {
	goCommand, err := filepath.Abs("hack/func-go")
	if err != nil {
		return err
	}
	for _, cgo := range []string{"0", "1"} {
		if err := errors.Join(os.Setenv("FUNC_GO", goCommand), os.Setenv("FUNC_CGO", cgo)); err != nil {
			return err
		}
		group, ctx := errgroup.WithContext(ctx)
		for _, folder := range folders {
			f, err := fn.NewFunction(folder)
			switch {
			case err != nil:
				return err
			case o.hasONNX(f) != (cgo == "1"):
			case f.Initialized():
				group.Go(func() error { return o.shipFunction(ctx, f) })
			default:
				group.Go(func() error { return o.shipProgram(ctx, folder) })
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (o order) reference(image string) (name.Tag, error) {
	return name.NewTag(fmt.Sprintf("%s/%s:%s", o.registry, image, o.tag))
}

// archive writes an image in the form that `docker load` and `crane push` read.
func (o order) archive(tag name.Tag, image v1.Image) error {
	file := fmt.Sprintf("image-%s_%s_linux_%s.tar", filepath.Base(tag.RepositoryStr()), o.tag, o.arch)
	return tarball.WriteToFile(filepath.Join(o.save, file), tag, image)
}
