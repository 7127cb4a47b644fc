package media

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"toolrail/tool"
)

type imageArgs struct {
	Prompt   string `json:"prompt" min:"1" max:"32000"`
	Size     string `json:"size,omitzero" jsonschema:"For OpenAI's kind of service, as in 1024x1024"`
	Quality  string `json:"quality,omitzero" enum:"standard,hd"`
	Aspect   string `json:"aspect_ratio,omitzero" jsonschema:"For Gemini, as in 16:9"`
	Model    string `json:"model,omitzero" max:"100"`
	Output   string `json:"output_path,omitzero"`
	Provider string `json:"provider,omitzero" max:"100" jsonschema:"Refuses the call unless this is the one that is set up"`
}

func (m maker) imageTool() tool.Tool {
	return tool.NewPlanned(tool.Def{
		Name: "image_gen", Listing: tool.Deferred, Timeout: 5 * time.Minute, Ready: m.api.Ready, Effects: m.api.Effects(tool.Write),
		Keywords: "draw generate illustration photo art", Description: "Make a picture from a description, saved in the workspace.",
	}, func(_ context.Context, env tool.Env, in imageArgs) (tool.Plan, error) {
		if in.Provider != "" && in.Provider != m.Provider {
			return tool.Plan{}, tool.Errorf(tool.CodeInvalidArguments, "pictures are made by %s here, not by %q", m.Provider, in.Provider).WithHint("Leave out provider.")
		}
		return plan(env, in.Output)
	}, m.paint)
}

func (m maker) paint(ctx context.Context, env tool.Env, in imageArgs) (saved, error) {
	ask := m.askOpenAI
	if m.Provider == "gemini" {
		ask = m.askGemini
	}
	picture, err := ask(ctx, in)
	if err != nil {
		return saved{}, err
	}
	mime := http.DetectContentType(picture)
	extension, ok := strings.CutPrefix(mime, "image/")
	if !ok {
		return saved{}, tool.Errorf(tool.CodeFailed, "the service answered with no picture").WithHint("It may have declined the prompt.")
	}
	out, err := save(ctx, env, place(in.Output, extension), mime, picture)
	if len(picture) <= maxShown {
		out.media = []tool.Media{{MIME: mime, Data: picture}}
	}
	return out, err
}

func (m maker) askOpenAI(ctx context.Context, in imageArgs) ([]byte, error) {
	request := struct {
		Model   string `json:"model"`
		Prompt  string `json:"prompt"`
		Size    string `json:"size,omitzero"`
		Quality string `json:"quality,omitzero"`
		Format  string `json:"response_format,omitzero"`
	}{cmp.Or(in.Model, m.Model, "gpt-image-2"), in.Prompt, in.Size, in.Quality, "b64_json"}
	if strings.HasPrefix(request.Model, "gpt-image") { // These always send base64, refuse to be asked for it, and name qualities their own way.
		request.Format, request.Quality = "", map[string]string{"standard": "medium", "hd": "high"}[in.Quality]
	}
	var made struct {
		Data []struct {
			Picture []byte `json:"b64_json"`
		} `json:"data"`
	}
	answer, err := m.api.Call(ctx, http.MethodPost, "images/generations", request)
	if err := cmp.Or(err, answer.Decode(&made)); err != nil || len(made.Data) == 0 {
		return nil, err
	}
	return made.Data[0].Picture, nil
}

func (m maker) askGemini(ctx context.Context, in imageArgs) ([]byte, error) {
	type object = map[string]any
	model, config := cmp.Or(in.Model, m.Model, "gemini-3.1-flash-image"), object{"responseModalities": []string{"TEXT", "IMAGE"}}
	if strings.ContainsAny(model, `/%\`) {
		return nil, tool.Errorf(tool.CodeInvalidArguments, "$.model is not the name of a model")
	}
	if in.Aspect != "" {
		config["imageConfig"] = object{"aspectRatio": in.Aspect}
	}
	var made struct {
		Candidates []struct {
			Content struct {
				Parts []struct {
					Inline struct {
						Picture []byte `json:"data"`
					} `json:"inlineData"`
				} `json:"parts"`
			} `json:"content"`
		} `json:"candidates"`
	}
	answer, err := m.api.Call(ctx, http.MethodPost, "models/"+model+":generateContent", object{
		"contents": []object{{"parts": []object{{"text": in.Prompt}}}}, "generationConfig": config,
	})
	if err := cmp.Or(err, answer.Decode(&made)); err != nil || len(made.Candidates) == 0 {
		return nil, err
	}
	var last []byte // Drafts come first.
	for _, part := range made.Candidates[0].Content.Parts {
		if len(part.Inline.Picture) > 0 {
			last = part.Inline.Picture
		}
	}
	return last, nil
}
