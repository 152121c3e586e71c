package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
)

// A message is the same whichever process makes it, and whenever.
type message struct {
	id, requestID string
	body          []byte
}

type event struct {
	Type      string       `json:"type"`
	Timestamp time.Time    `json:"timestamp"`
	Data      announcement `json:"data"`
}

// An announcement holds no text that the requester wrote. That rules out the
// policy's reasons, which may quote the payload, and the ids of runs and operations.
type announcement struct {
	ID          string                `json:"id"`
	URL         string                `json:"url"`
	Mission     string                `json:"mission"`
	Requester   string                `json:"requester"`
	Requirement approvers.Requirement `json:"requirement"`
	Capability  string                `json:"capability,omitzero"`
	Resource    string                `json:"resource,omitzero"`
	Proposal    string                `json:"proposal,omitzero"`
	ExpiresAt   finite.Quantity       `json:"expiresAt"`
}

func newMessage(request *engine.Request, publicURL string) (message, error) {
	data := announcement{
		ID: request.ID, URL: publicURL + "/requests/" + request.ID, Mission: request.Mission,
		Requester: request.Requester.ID, Requirement: request.Requirement, ExpiresAt: request.ExpiresAt,
	}
	if request.Action != nil {
		data.Capability, data.Resource = request.Action.Capability, request.Action.Resource
	} else {
		data.Proposal = request.Proposal.Command.Type()
	}
	body, err := json.Marshal(event{Type: "request.opened", Timestamp: time.UnixMilli(request.CreatedAt.Big().Int64()).UTC(), Data: data})
	// A webhook-id may not contain a dot, and a request's id does.
	digest := sha256.Sum256([]byte(request.ID))
	return message{id: fmt.Sprintf("msg_%x", digest[:16]), requestID: request.ID, body: body}, err
}

type signingKey []byte

func parseSecret(secret string) (signingKey, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(secret), "whsec_"))
	if err != nil || len(key) < 24 || len(key) > 64 {
		return nil, errors.New(`webhook: the secret must be 24 to 64 random bytes in base64; make one with: echo "whsec_$(openssl rand -base64 32)"`)
	}
	return key, nil
}

func (k signingKey) sign(m message, timestamp string) string {
	mac := hmac.New(sha256.New, k)
	fmt.Fprintf(mac, "%s.%s.%s", m.id, timestamp, m.body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
