// Package peer is the door by which one replica hands a call to another. It takes the caller
// on trust, and so is served only on the listener that admits nobody but replicas.
package peer

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"net/http"
	"sync"

	"toolrail/internal/cluster"
	"toolrail/internal/gate"
	"toolrail/internal/gate/rate"
	"toolrail/internal/registry"
	"toolrail/tool"
)

// Path is where the door is.
const Path = "/replica/call"

// A frame is a report of progress, or the call's end. Gob keeps every byte of a text, which JSON would not.
type frame struct {
	Progress *tool.Progress
	Result   *tool.Result
	Failure  *tool.Error
	Wait     rate.Wait
}

// Router sends to their owner's home the calls that have an owner.
func Router(replicas *cluster.Cluster, ownerOf func(*registry.Ref, gate.Handoff) (cluster.Owner, bool)) gate.Router {
	return func(ctx context.Context, ref *registry.Ref, h gate.Handoff, progress func(tool.Progress)) (*gate.Answer, error) {
		owner, owned := ownerOf(ref, h)
		if !owned {
			return nil, nil
		}
		resp, err := replicas.PostHome(ctx, owner, Path, func() []byte {
			var body bytes.Buffer
			_ = gob.NewEncoder(&body).Encode(h) // Every handoff encodes.
			return body.Bytes()
		})
		if resp == nil {
			return nil, err
		}
		defer resp.Body.Close()
		for frames := gob.NewDecoder(resp.Body); ; {
			var f frame
			if frames.Decode(&f) != nil {
				return nil, cluster.ErrLost
			} else if f.Progress == nil {
				return f.answer(), nil
			} else if progress != nil {
				progress(*f.Progress)
			}
		}
	}
}

func (f frame) answer() *gate.Answer {
	answer := &gate.Answer{Result: f.Result}
	if f.Failure != nil {
		failure := tool.Errorf(f.Failure.Code, "")
		if f.Wait > 0 {
			failure = tool.Errorf(f.Failure.Code, "%w", f.Wait)
		}
		failure.Message, failure.Hint, failure.ApprovalID = f.Failure.Message, f.Failure.Hint, f.Failure.ApprovalID
		answer.Err = failure
	}
	return answer
}

// Handler runs the calls that [Router] sends.
func Handler(g *gate.Gate) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var h gate.Handoff
		if err := gob.NewDecoder(r.Body).Decode(&h); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		var mu sync.Mutex
		frames, ended := gob.NewEncoder(w), false
		send := func(f frame) {
			mu.Lock()
			defer mu.Unlock()
			if !ended && frames.Encode(f) == nil && f.Progress != nil { // A replica that has gone cancels the call.
				_ = http.NewResponseController(w).Flush()
			}
			ended = ended || f.Progress == nil
		}
		result, err := g.Take(r.Context(), h, func(p tool.Progress) { send(frame{Progress: &p}) })
		end := frame{Result: result}
		if err != nil {
			end.Failure = tool.AsError(err)
			end.Wait, _ = errors.AsType[rate.Wait](err)
		}
		send(end)
	}
}
