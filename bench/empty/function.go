// Package empty is a Go function that does nothing. Epicenter's cold starts are measured against it.
package empty

import "net/http"

// Function answers every request with 200.
type Function struct{}

// New returns the function.
func New() *Function { return &Function{} }

// Handle does nothing.
func (*Function) Handle(http.ResponseWriter, *http.Request) {}
