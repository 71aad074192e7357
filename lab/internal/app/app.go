// Package app describes the lab's applications. One program, cmd/function, plays any of their services.
package app

import (
	"slices"
	"time"
)

// An App is a set of Knative Services, and the requests that its users make.
type App struct {
	Name     string
	Services []Service
	Requests []Call
	Triggers []Trigger
	AlwaysOn bool // its Services never scale to zero
}

// A Service is one function.
type Service struct {
	Name    string
	Workers int // how many requests it serves at once; zero for any number
	Routes  map[string]Route
}

// A Route is what a function does for one path: its steps in order, then all its calls at once, then its event.
type Route struct {
	Steps   []Step
	Calls   []Call
	Publish string // an event type
}

// A Step is work in a span of its own. It logs a line, in which %d stands for a number.
type Step struct {
	Name string
	Time time.Duration // the median
	Log  string
}

// A Call is a request to a Service.
type Call struct{ Service, Path string }

// A Trigger delivers one type of event.
type Trigger struct {
	Type string
	To   Call
}

// Service returns the service of a name, or a zero one.
func (a *App) Service(name string) Service {
	if i := slices.IndexFunc(a.Services, func(s Service) bool { return s.Name == name }); i >= 0 {
		return a.Services[i]
	}
	return Service{}
}

// Names lists the services.
func (a *App) Names() (names []string) {
	for _, s := range a.Services {
		names = append(names, s.Name)
	}
	return names
}

// Next lists the calls and deliveries that follow from c.
func (a *App) Next(c Call) []Call {
	route := a.Service(c.Service).Routes[c.Path]
	next := slices.Clone(route.Calls)
	for _, t := range a.Triggers {
		if t.Type == route.Publish {
			next = append(next, t.To)
		}
	}
	return next
}

// Reaches reports whether c leads to a service.
func (a *App) Reaches(c Call, service string) bool {
	return c.Service == service || slices.ContainsFunc(a.Next(c), func(next Call) bool { return a.Reaches(next, service) })
}

// Leaves lists the services that call no other.
func (a *App) Leaves() []string {
	return slices.DeleteFunc(a.Names(), func(name string) bool {
		for path := range a.Service(name).Routes {
			if len(a.Next(Call{name, path})) > 0 {
				return true
			}
		}
		return false
	})
}

// A Condition is what the injector has done to a function. The zero value is health.
type Condition struct {
	Crash      bool          // exit, and again at each start
	StartDelay time.Duration // before it listens
	HangOnStop bool

	Delay        time.Duration // added to each request's first step
	Panic        bool          // in each request's last step
	ReturnEarly  bool          // answer 200, with nothing done
	Status       int           // answer this, after the steps
	InvalidReply bool          // answer an event with text

	Spinners      int // threads that burn the container's CPU
	BallastMiB    int // live heap
	LeakedWorkers int
}
