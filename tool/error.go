package tool

import (
	"errors"
	"fmt"
)

// A Code names a kind of failure. Codes are stable, and messages are not.
type Code string

// The codes that any call may fail with. A tool may add its own.
const (
	CodeUnknownTool      Code = "unknown_tool"
	CodeInvalidArguments Code = "invalid_arguments"
	CodeTooLarge         Code = "too_large"
	CodePrecondition     Code = "precondition_failed"
	CodeUnauthorized     Code = "unauthorized"
	CodeDenied           Code = "denied"
	CodeInsufficientRole Code = "insufficient_role"
	CodeApprovalRequired Code = "approval_required"
	CodeRateLimited      Code = "rate_limited"
	CodeUnavailable      Code = "unavailable"
	CodeNotFound         Code = "not_found"
	CodeConflict         Code = "conflict"
	CodeTimeout          Code = "timeout"
	CodeCancelled        Code = "cancelled"
	CodeFailed           Code = "tool_failed"
	CodeInternal         Code = "internal"
)

// An Error is a failure told to the caller: what went wrong, and what to try.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"error"`
	Hint    string `json:"hint,omitempty"`
	// ApprovalID names the request that a person must decide before the call
	// is repeated.
	ApprovalID string `json:"approval_id,omitempty"`

	cause error
}

// Errorf returns an error with a formatted message. %w wraps as usual.
func Errorf(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), cause: err}
}

// Invalidf is [Errorf] with [CodeInvalidArguments].
func Invalidf(format string, args ...any) *Error {
	return Errorf(CodeInvalidArguments, format, args...)
}

// WithHint returns a copy of e that says what to try.
func (e *Error) WithHint(format string, args ...any) *Error {
	c := *e
	c.Hint = fmt.Sprintf(format, args...)
	return &c
}

// Error returns the message without the hint.
func (e *Error) Error() string { return e.Message }

// Unwrap leads to the errors that were given to [Errorf] for %w.
func (e *Error) Unwrap() error { return e.cause }

// AsError returns any non-nil error as the caller should see it. It keeps the
// code and hint of an [Error] that err wraps; otherwise the code is [CodeFailed].
func AsError(err error) *Error {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return &Error{Code: CodeFailed, Message: err.Error(), cause: err}
	}
	c := *e
	c.Message = err.Error()
	return &c
}

// CodeOf returns err's code, or "" if err is nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	return AsError(err).Code
}
