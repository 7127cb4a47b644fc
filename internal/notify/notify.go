// Package notify carries a message to people: to a chat service, by e-mail,
// by signed webhook, or to the desktop.
package notify

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// A Message is what people are told. Title and Text are plain text, and are
// kept from being read as markup or as a mention.
type Message struct {
	// ID is the same in every attempt to deliver the message.
	ID    string `json:"id"`
	Title string `json:"title"`
	Text  string `json:"text"`
	// Link leads to the matter, if there is a page for it.
	Link string `json:"link,omitzero"`
	// Type and Data are what a webhook's program gets.
	Type string `json:"type"`
	Data any    `json:"data,omitzero"`
}

// A Target is one place to send to. One of its kinds is set, and Secret and Chat go with some.
type Target struct {
	// Slack, Discord and Teams are the URLs of incoming webhooks.
	Slack   string `yaml:"slack"`
	Discord string `yaml:"discord"`
	Teams   string `yaml:"teams"`
	// Telegram is a bot's token, or the URL that ends in it, and Chat where it writes.
	Telegram string `yaml:"telegram"`
	Chat     string `yaml:"chat"`
	// Ntfy is a topic's URL.
	Ntfy string `yaml:"ntfy"`
	// Webhook is a URL that is sent JSON.
	Webhook string `yaml:"webhook"`
	// SMTP is a mail server, as smtp://USER@HOST:PORT or smtps://.
	SMTP string `yaml:"smtp"`
	// From and To are a mail's addresses.
	From string   `yaml:"from"`
	To   []string `yaml:"to"`
	// Secret is a webhook's key, ntfy's token or the mail user's password.
	Secret string `yaml:"secret"`
	// Desktop shows a notice on this machine's screen.
	Desktop bool `yaml:"desktop"`
}

func (t *Target) settings() []*string {
	return []*string{&t.Slack, &t.Discord, &t.Teams, &t.Ntfy, &t.Webhook, &t.SMTP, &t.Telegram, &t.Chat, &t.Secret}
}

// Check refuses a target that could never be sent to.
func (t Target) Check() error {
	set := slices.DeleteFunc(t.settings()[:7], func(s *string) bool { return *s == "" })
	switch {
	case len(set) > 1 || t.Desktop == (len(set) == 1):
		return errors.New("set one of slack, discord, teams, telegram, ntfy, smtp, webhook and desktop")
	case t.Webhook != "" && t.Secret == "" || t.Secret != "" && t.Webhook+t.Ntfy+t.SMTP == "":
		return errors.New("a webhook needs a secret to be signed with, and only ntfy and smtp also take one")
	case (t.Telegram == "") != (t.Chat == ""):
		return errors.New("telegram and chat go together")
	case (t.SMTP == "") != (t.From == "") || (t.SMTP == "") != (len(t.To) == 0):
		return errors.New("smtp, from and to go together")
	case t.Desktop || t.Telegram != "" || strings.Contains(*set[0], "${"):
		return nil
	case t.SMTP != "":
		_, _, err := t.mail(Message{})
		return err
	}
	if u, err := url.Parse(*set[0]); err != nil || !isWeb(u) {
		return errNotURL
	}
	return nil
}

// An Expand fills in the references in one setting.
type Expand func(ctx context.Context, name, setting string) (string, error)

// Expanded returns the target with its ${...} references filled in.
func (t Target) Expanded(ctx context.Context, expand Expand) (_ Target, err error) {
	for _, s := range t.settings() {
		if *s, err = expand(ctx, "channel", *s); err != nil {
			break
		}
	}
	return t, err
}

// A Passing failure may not recur: no answer, 429, 5xx, or a mail server's 4xx.
type Passing struct {
	error
	// Wait is how long the service asks to be left alone.
	Wait time.Duration
}

// Send makes one attempt at a message that [Target.Split] gave. Its error never holds the URL, which is a credential.
func (t Target) Send(ctx context.Context, m Message) error {
	ctx, cancel := context.WithTimeout(ctx, Attempt)
	defer cancel()
	switch {
	case t.Desktop:
		return Desktop(ctx, m)
	case t.SMTP != "":
		return t.sendMail(ctx, m)
	}
	req, err := t.request(m)
	if err != nil {
		return err
	}
	return post(ctx, req)
}

// Attempt bounds one [Target.Send].
const Attempt = 15 * time.Second

// Deliver sends a message in its parts, and tries each up to four times. It is for what is not worth storing.
func (t Target) Deliver(ctx context.Context, m Message) error {
	for _, part := range t.Split(m) {
		for attempt, pause := 1, 250*time.Millisecond; ; attempt, pause = attempt+1, pause*4 {
			err := t.Send(ctx, part)
			if err == nil {
				break
			}
			passing, retry := errors.AsType[Passing](err)
			if !retry || attempt == 4 {
				return err
			}
			select {
			case <-ctx.Done():
				return err
			case <-time.After(max(pause, passing.Wait)):
			}
		}
	}
	return nil
}

// Split cuts a text that is too long for the service, at a line or a space where it can. Only the first part has the title, and the last the link.
func (t Target) Split(m Message) (parts []Message) {
	room, cost := t.room()
	for rest := m.Text; room > 0; {
		part := Message{ID: m.ID, Type: m.Type}
		if parts == nil {
			part.Title = m.Title
		}
		used, end := cost(part.Title)+cost(m.Link)+2, 0
		for end < len(rest) {
			_, size := utf8.DecodeRuneInString(rest[end:])
			if used += cost(rest[end : end+size]); used > room && end > 0 {
				break
			}
			end += size
		}
		if end == len(rest) {
			part.Text, part.Link = rest, m.Link
			return append(parts, part)
		}
		for _, gap := range []string{"\n", " "} {
			if at := strings.LastIndex(rest[:end], gap); at > end/2 {
				end = at + 1
				break
			}
		}
		if part.Text, rest = rest[:end], rest[end:]; strings.TrimSpace(part.Title+part.Text) != "" { // A service refuses a blank one.
			parts = append(parts, part)
		}
	}
	return []Message{m}
}
