// Package kube is the little of the Kubernetes API that the lab needs, on raw JSON and YAML.
package kube

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// A Resource is a group's path and a plural name, with a space between.
type Resource string

// The resources that the lab writes or records.
const (
	Pods           Resource = "/api/v1 pods"
	Events         Resource = "/api/v1 events"
	Quotas         Resource = "/api/v1 resourcequotas"
	ReplicaSets    Resource = "/apis/apps/v1 replicasets"
	Deployments    Resource = "/apis/apps/v1 deployments"
	Services       Resource = "/apis/serving.knative.dev/v1 services"
	Revisions      Resource = "/apis/serving.knative.dev/v1 revisions"
	PodAutoscalers Resource = "/apis/autoscaling.internal.knative.dev/v1alpha1 podautoscalers"
	Brokers        Resource = "/apis/eventing.knative.dev/v1 brokers"
	Triggers       Resource = "/apis/eventing.knative.dev/v1 triggers"
)

// Path is the address of an object or, with no name, of all in a namespace.
func (r Resource) Path(namespace, name string) string {
	return strings.TrimSuffix(strings.Replace(string(r), " ", "/namespaces/"+namespace+"/", 1)+"/"+name, "/")
}

// A Client talks to one cluster.
type Client struct {
	host string
	http *http.Client
}

// Connect reads a kubeconfig.
func Connect(kubeconfig string) (*Client, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.DisableCompression = true // the cluster is on this machine, and short of CPU
	client, err := rest.HTTPClientFor(config)
	return &Client{config.Host, client}, err
}

// Get returns a body, which the caller closes.
func (c *Client) Get(ctx context.Context, path string) (io.ReadCloser, error) {
	return c.do(ctx, http.MethodGet, path, "")
}

// Apply creates or changes an object, by server-side apply.
func (c *Client) Apply(ctx context.Context, path, yaml string) error {
	return discard(c.do(ctx, http.MethodPatch, path+"?fieldManager=lab&force=true", yaml))
}

// Delete deletes an object, or those that a query in path selects.
func (c *Client) Delete(ctx context.Context, path string) error {
	return discard(c.do(ctx, http.MethodDelete, path, ""))
}

func (c *Client) do(ctx context.Context, method, path, body string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.host+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != "" {
		request.Header.Set("Content-Type", "application/apply-patch+yaml")
	}
	reply, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode/100 != 2 {
		defer reply.Body.Close()
		cause, _ := io.ReadAll(reply.Body) // the status is enough without it
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, reply.Status, cause)
	}
	return reply.Body, nil
}

func discard(body io.ReadCloser, err error) error {
	if err != nil {
		return err
	}
	return body.Close()
}
