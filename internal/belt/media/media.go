// Package media is the tools that make speech and pictures.
package media

import (
	"cmp"
	"context"
	"slices"

	"toolrail/internal/text"

	"toolrail/internal/conf"
	"toolrail/internal/secret"
	"toolrail/internal/service"
	"toolrail/tool"
)

// Config is the speech or the images section of the configuration.
type Config struct {
	// Provider is openai, for any compatible service; or elevenlabs for speech, or gemini for images.
	Provider       string `yaml:"provider"`
	service.Config `yaml:",inline"`
	// Model replaces the provider's usual one.
	Model string `yaml:"model"`
}

var providers = map[string]struct{ url, keyHeader string }{
	"openai":     {"https://api.openai.com/v1", ""},
	"elevenlabs": {"https://api.elevenlabs.io/v1", "xi-api-key"},
	"gemini":     {"https://generativelanguage.googleapis.com/v1beta", "x-goog-api-key"},
}

type maker struct {
	Config
	api *service.API
}

func connect(setting string, cfg Config, other string, expand secret.Expander) (m maker, err error) {
	if cfg != (Config{}) {
		if cfg.Provider = cmp.Or(cfg.Provider, "openai"); !slices.Contains([]string{"openai", other}, cfg.Provider) {
			return m, conf.Errorf(setting+".provider", "must be openai or %s", other)
		}
		cfg.URL = cmp.Or(cfg.URL, providers[cfg.Provider].url)
	}
	if m.api, err = service.New(setting, cfg.Config, expand); err == nil {
		m.Config, m.api.KeyHeader = cfg, providers[cfg.Provider].keyHeader
	}
	return m, err
}

// Tools returns the family.
func Tools(speech, images Config, expand secret.Expander) ([]tool.Tool, error) {
	speaker, err := connect("speech", speech, "elevenlabs", expand)
	painter, err1 := connect("images", images, "gemini", expand)
	if err := cmp.Or(err, err1); err != nil {
		return nil, err
	}
	return []tool.Tool{speaker.speechTool(), painter.imageTool()}, nil
}

// maxShown is the most that goes with a result. A larger file is only saved.
const maxShown = 3 << 20

type saved struct {
	Path string `json:"path"`
	Type string `json:"mimeType"`

	media []tool.Media
}

func (s saved) Media() []tool.Media { return s.media }

// plan refuses, before the service is paid, a call whose file could not be saved.
func plan(env tool.Env, path string) (tool.Plan, error) {
	path = cmp.Or(path, "media")
	_, err := env.Files().Resolve(path)
	return tool.Plan{Effects: []tool.Effect{{Kind: tool.Write, Path: path}}}, err
}

func place(path, extension string) string {
	return cmp.Or(path, "media/"+text.ID(10)+"."+extension)
}

func save(ctx context.Context, env tool.Env, path, mime string, content []byte) (saved, error) {
	if len(content) == 0 {
		return saved{}, tool.Errorf(tool.CodeFailed, "the service's answer is empty")
	}
	return saved{Path: path, Type: mime}, env.Files().Update(ctx, path, func([]byte) ([]byte, error) { return content, nil })
}
