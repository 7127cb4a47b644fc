package app

import (
	"cmp"
	"context"

	"toolrail/internal/belt/messages"
	"toolrail/internal/conf"
	"toolrail/internal/identity"
	"toolrail/internal/notify"
)

// MessagesConfig is where agents' messages may go.
type MessagesConfig struct {
	// Channels are where agents may send messages, by name.
	Channels map[string]messages.Channel `yaml:"channels"`
}

func (a *App) addMessages(ctx context.Context) error {
	outbox := &messages.Outbox{
		DB: a.DB, Channels: map[string]messages.Channel{}, Log: a.Log,
		Expand: func(org string) notify.Expand { return a.settingsOf(org).Expand },
		Redact: func(org, s string) string { return a.Gate.Secrets.For(org).Text(s) },
	}
	for name, channel := range a.Config.Channels {
		channel.Org = cmp.Or(channel.Org, identity.DefaultOrg)
		if err := cmp.Or(identity.CheckName("channel", name), channel.Check()); err != nil {
			return conf.Errorf("channels."+name, "%v", err)
		}
		outbox.Channels[name] = channel
		a.background(func(ctx context.Context) { outbox.Serve(ctx, name) })
	}
	return cmp.Or(outbox.Migrate(ctx), a.addNative("messages", outbox.Tools()...))
}
