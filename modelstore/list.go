package modelstore

import (
	"context"
	"errors"
)

// Listed describes a stored version, without its files.
type Listed struct {
	Model
	InUse    bool   `json:"in_use"`
	Pinned   bool   `json:"pinned,omitempty"`
	Unusable string `json:"unusable,omitempty"` // why it cannot be read
}

// State says in a few words where the version stands.
func (l Listed) State() string {
	switch {
	case l.Unusable != "":
		return l.Unusable
	case l.Pinned:
		return "in use, and pinned"
	case l.InUse:
		return "in use"
	}
	return "stored"
}

// List describes every stored version, by kind and then oldest first.
func (s *Store) List(ctx context.Context) ([]Listed, error) {
	all := []Listed{}
	for _, kind := range Kinds {
		head, err := s.Head(ctx, kind)
		if err != nil {
			return nil, err
		}
		versions, err := s.Versions(ctx, kind)
		if err != nil {
			return nil, err
		}
		for _, version := range versions {
			inUse := version == head.Current()
			entry := Listed{Model: Model{Kind: kind, Version: version}, InUse: inUse, Pinned: inUse && head.Pinned}
			if m, err := s.Get(ctx, kind, version); err == nil {
				entry.Model = *m
				entry.Files = nil
			} else if errors.Is(err, ErrUnusable) || errors.Is(err, ErrNoModel) {
				entry.Unusable = err.Error()
			} else {
				return nil, err
			}
			all = append(all, entry)
		}
	}
	return all, nil
}
