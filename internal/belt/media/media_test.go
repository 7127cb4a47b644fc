package media_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"toolrail/internal/testkit"
	"toolrail/tool"
)

func TestEachProviderIsAskedInItsOwnForm(t *testing.T) {
	const picture = "\x89PNG\r\n\x1a\n"
	var asked string
	standIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if asked = fmt.Sprint(r.URL, r.Header, string(body)); strings.Contains(r.URL.Path, "speech") {
			fmt.Fprint(w, "sound")
			return
		}
		fmt.Fprintf(w, `{"data":[{"b64_json":%q}],"candidates":[{"content":{"parts":[{"text":"Here"},{"inlineData":{"data":%[1]q}}]}}]}`, base64.StdEncoding.EncodeToString([]byte(picture)))
	}))
	defer standIn.Close()
	for _, c := range []struct {
		setting, provider, tool, args, file string
		asked                               []string
	}{
		{"speech", "openai", "sag", `"text":"Hi"`, "sound", []string{"/audio/speech", "Bearer made-up", `"input":"Hi"`}},
		{"speech", "elevenlabs", "sag", `"text":"Hi","voice":"v1","style":0`, "sound", []string{"/text-to-speech/v1?output_format=mp3", "Xi-Api-Key:[made-up", `{"style":0}`}},
		{"images", "openai", "image_gen", `"prompt":"Cat","quality":"hd"`, picture, []string{"/images/generations", `"model":"gpt-image-2","prompt":"Cat","quality":"high"}`}},
		{"images", "gemini", "image_gen", `"prompt":"Cat","provider":"gemini","aspect_ratio":"16:9"`, picture, []string{"/gemini-3.1-flash-image:generateContent", "X-Goog-Api-Key:[made-up", `"aspectRatio":"16:9"`}},
	} {
		r := testkit.New(t, fmt.Sprintf("%s: {provider: %s, url: %q, key: made-up-key}", c.setting, c.provider, standIn.URL))
		r.Must(c.tool, `{"output_path":"out",`+c.args+`}`)
		if testkit.Contains(t, asked, c.asked...); r.Read("out") != c.file {
			t.Errorf("%s: saved %q", c.provider, r.Read("out"))
		}
		if c.tool == "image_gen" {
			testkit.Contains(t, r.Refused(tool.CodeInvalidArguments, c.tool, `{"prompt":"Cat","provider":"fal"}`).Message, "made by "+c.provider)
		}
	}
}

func TestASoundFileIsWhatItsNameSays(t *testing.T) {
	standIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.URL.RawQuery, " ", strings.Contains(string(body), "voice_settings"))
	}))
	defer standIn.Close()
	r := testkit.New(t, fmt.Sprintf("speech: {provider: elevenlabs, url: %q, key: made-up-key}", standIn.URL))
	r.Must("sag", `{"text":"Hi","voice":"v1","output_path":"a.WAV"}`)
	testkit.Contains(t, r.Read("a.WAV"), "output_format=wav_24000 false")
	r.Refused(tool.CodeInvalidArguments, "sag", `{"text":"Hi","voice":"v1","output_path":"a.mp3","output_format":"wav"}`)
	testkit.New(t, "").Refused(tool.CodeInvalidArguments, "sag", `{"text":"Hi","output_path":"a.mp3"}`)
}

func TestWithoutAServiceSpeechIsLocal(t *testing.T) {
	testkit.Need(t, "espeak-ng")
	r := testkit.New(t, "")
	r.Must("sag", map[string]string{"text": "-It's $(touch m) time", "output_path": "new/a.wav"})
	if sound := r.Read("new/a.wav"); !strings.HasPrefix(sound, "RIFF") || len(sound) < 10_000 || r.Read("m") != "<missing>" {
		t.Errorf("got %d bytes", len(sound))
	}
	r.Refused(tool.CodeUnavailable, "image_gen", `{"prompt":"x"}`)
}
