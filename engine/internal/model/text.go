package model

import (
	"fmt"
	"strings"
)

const (
	maxReasons     = 32
	maxReasonRunes = 2000
	maxReasonBytes = 8 << 10
)

// BoundReasons keeps an authorizer from filling the journal.
func BoundReasons(reasons []string) []string {
	var bounded []string
	for size := 0; len(bounded) < min(len(reasons), maxReasons) && size < maxReasonBytes; {
		reason := BoundText(reasons[len(bounded)])
		bounded, size = append(bounded, reason), size+len(reason)
	}
	if more := len(reasons) - len(bounded); more > 0 {
		bounded = append(bounded, fmt.Sprintf("and %d more", more))
	}
	return bounded
}

// BoundText cuts a text to what the journal keeps, and makes it valid.
func BoundText(text string) string {
	if cut := fmt.Sprintf("%.*s", maxReasonRunes, text); len(cut) < len(text) {
		text = cut + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
