package model

import (
	"github.com/writ/writ/engine/finite"
)

// Packed returns the action with its payload as text alone, for keeping.
func Packed(action finite.Action) finite.Action {
	action.Payload, action.Preconditions = action.Payload.Packed(), action.Preconditions.Packed()
	return action
}

// Unpacked returns a copy for one use, whose decoded payload goes when the copy does.
func Unpacked(action finite.Action) *finite.Action {
	action.Payload, action.Preconditions = action.Payload.Unpacked(), action.Preconditions.Unpacked()
	return &action
}
