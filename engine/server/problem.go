package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/rs/zerolog"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
)

// The codes that the server adds to the engine's.
const (
	ErrMethodNotAllowed finite.Code = "METHOD_NOT_ALLOWED"
	ErrNotReady         finite.Code = "NOT_READY"
)

func refuse(code finite.Code, format string, args ...any) *engine.Refusal {
	return &engine.Refusal{Code: code, Reasons: []string{fmt.Sprintf(format, args...)}}
}

func refusalOf(err error) *engine.Refusal {
	if refusal, ok := errors.AsType[*engine.Refusal](err); ok {
		return refusal
	}
	if core, ok := errors.AsType[*finite.Refusal](err); ok {
		return refuse(core.Code, "%s", core.Reason)
	}
	refusal := refuse(engine.ErrStoreUnavailable, "no decision was reached in time, so nothing is permitted; try again")
	if denial, ok := errors.AsType[*approvers.Denial](err); ok {
		refusal = refuse(engine.ErrVerifierUnavailable, "%s", denial.Reason)
		if errors.Is(err, approvers.ErrNotAuthenticated) {
			refusal.Code = engine.ErrNotAuthenticated
		} else if errors.Is(err, approvers.ErrNotAuthorized) {
			refusal.Code = engine.ErrNotAuthorized
		}
	}
	refusal.Cause = err
	return refusal
}

func (s *Server) statusOf(r *http.Request, refusal *engine.Refusal) int {
	switch refusal.Code {
	case finite.ErrInvalidJSON, finite.ErrDuplicateKey, finite.ErrInvalidUnicode, finite.ErrUnsafeNumber,
		finite.ErrInvalidRecord, finite.ErrInvalidTime, finite.ErrInvalidContract, finite.ErrUnsupportedCommand:
		return http.StatusBadRequest
	case engine.ErrNotAuthenticated:
		return http.StatusUnauthorized
	case engine.ErrNotAuthorized, engine.ErrAttributionRequired, engine.ErrProofRequired, engine.ErrProofInvalid, engine.ErrTicketInvalid,
		engine.ErrApprovalRequired, engine.ErrApprovalRejected, finite.ErrApprovalInvalid, finite.ErrApprovalConsumed,
		finite.ErrAuthorityDenied, finite.ErrAuthorityIndeterminate, finite.ErrAuthorityStale, finite.ErrSubjectMismatch,
		finite.ErrPolicyDenied, finite.ErrPolicyCheck, finite.ErrBudgetExhausted, finite.ErrGrantBudgetExhausted:
		return http.StatusForbidden
	case finite.ErrNotFound:
		return http.StatusNotFound
	case ErrMethodNotAllowed:
		return http.StatusMethodNotAllowed
	case finite.ErrInputLimit:
		return http.StatusRequestEntityTooLarge
	case engine.ErrTooManyRequests, engine.ErrRateLimited, engine.ErrLimitReached, engine.ErrMemoryFull:
		return http.StatusTooManyRequests
	case engine.ErrStoreUnavailable, engine.ErrVerifierUnavailable, engine.ErrOverloaded, ErrNotReady:
		return http.StatusServiceUnavailable
	case engine.ErrAuthorization:
		// The errors for a time-out and a missing policy report themselves as temporary.
		// PolicyReady covers an authorizer whose errors do not.
		var cause interface{ Temporary() bool }
		if errors.As(refusal, &cause) && cause.Temporary() || errors.Is(refusal, context.Canceled) || s.policyReady() != nil {
			return http.StatusServiceUnavailable
		}
		// A policy that is in force and fails on this input will fail on it again.
		return http.StatusForbidden
	case finite.ErrRevisionConflict:
		if r.Header.Get("If-Match") != "" {
			return http.StatusPreconditionFailed
		}
		return http.StatusConflict
	default:
		return http.StatusConflict
	}
}

func (s *Server) writeProblem(w http.ResponseWriter, r *http.Request, route string, err error) {
	refusal := refusalOf(err)
	problem := client.Problem{Status: s.statusOf(r, refusal), Code: refusal.Code, Reasons: refusal.Reasons, Detail: refusal.Message()}
	problem.Title = http.StatusText(problem.Status)
	for _, request := range refusal.Requests {
		link := client.RequestLink{ID: request.ID, Requirement: request.Requirement}
		if request.ID != "" {
			link.URL = s.RequestURL(request.ID)
		}
		problem.Requests = append(problem.Requests, link)
	}
	if refusal.Recorded != nil {
		addEarlierCall(&problem, refusal.Recorded)
	}
	if refusal.Cause != nil && r.Context().Err() == nil {
		level := zerolog.WarnLevel
		if problem.Status == http.StatusUnauthorized {
			level = zerolog.DebugLevel // Strangers must not be able to fill the log.
		}
		logger := &s.config.Logger
		if refusal.Code == ErrNotReady {
			logger = &s.readinessLog
		}
		logger.WithLevel(level).Str("route", route).Str("code", string(refusal.Code)).Str("cause", refusal.Cause.Error()).Msg("refused")
	}
	switch {
	case refusal.RetryAfter > 0:
		problem.RetryAfter = uint64((refusal.RetryAfter-1)/time.Second) + 1
		w.Header().Set("Retry-After", strconv.FormatUint(problem.RetryAfter, 10))
	case refusal.Code == engine.ErrLimitReached || refusal.Code == engine.ErrMemoryFull: // Waiting may never help.
	case problem.Status == http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="writ"`)
	case problem.Status == http.StatusServiceUnavailable || problem.Status == http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	body, _ := json.Marshal(problem, jsontext.AllowInvalidUTF8(true), verbatim) // Texts, numbers and a checked result always encode.
	send(w, problem.Status, "application/problem+json", append(body, '\n'))
}

// addEarlierCall adds to a problem the call that the refused one repeats.
func addEarlierCall(problem *client.Problem, earlier *engine.Recorded) {
	problem.Recorded, problem.OtherPreconditions = recordedOf(earlier.OperationID, earlier.Outcome), earlier.OtherPreconditions
	// The problem nests the result one level deeper, which may pass the limit on depth.
	if result := jsontext.Value(earlier.Result); result.IsValid() && slices.Concat(jsontext.Value("["), result, jsontext.Value("]")).IsValid() {
		problem.Result = result
	} else if len(result) > 0 {
		problem.ResultBytes = result
	}
}
