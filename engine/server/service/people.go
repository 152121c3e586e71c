package service

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/writ/writ/engine/server/pages"
	"github.com/writ/writ/engine/server/webhook"
)

// SignIn is the OAuth client through which the pages sign people in. Its fields
// are those of [pages.SignIn].
type SignIn struct {
	ClientID     string            `json:"client_id"`
	ClientSecret string            `json:"client_secret"`
	Scopes       []string          `json:"scopes"`
	Parameters   map[string]string `json:"parameters"`
}

// Webhook is where new requests are announced. Its fields are as in [webhook.Config].
type Webhook struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
}

func (c Config) validatePeople() (err error) {
	if c.SignIn != nil && (c.OIDC == nil || !slices.Contains(c.OIDC.PersonClients, c.SignIn.ClientID)) {
		err = errors.New("sign_in.client_id must be one of oidc.person_clients")
	}
	return errors.Join(err, c.Webhook.validate())
}

func (w *Webhook) validate() error {
	if w == nil {
		return nil
	}
	return webhook.Config{URL: w.URL, Secret: w.Secret}.Validate()
}

func (s *Service) pages(parts Parts) (http.Handler, error) {
	return pages.New(pages.Config{
		Engine: s.Engine, Identities: s.Identities, PublicURL: s.URL,
		Dev: parts.Dev, SignIn: (*pages.SignIn)(parts.SignIn), Logger: &parts.Logger,
	})
}

func (s *Service) announce(ctx context.Context, parts Parts) error {
	return webhook.Run(ctx, webhook.Config{
		Engine: s.Engine, URL: parts.Webhook.URL, Secret: parts.Webhook.Secret, PublicURL: s.URL, Logger: &parts.Logger,
	})
}
