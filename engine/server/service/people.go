package service

import (
	"context"
	"net/http"
)

// SignIn is the OAuth client through which the pages sign people in.
type SignIn struct {
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"`
}

// Webhook is where new requests are announced.
type Webhook struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
}

func (s *Service) pages(Parts) (http.Handler, error) { return nil, nil }

func (s *Service) announce(ctx context.Context, _ Parts) error { <-ctx.Done(); return nil }

func (c Config) validatePeople() error { return nil }
