package csp

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"toolrail/internal/check/lint"
	"toolrail/internal/text"
	"toolrail/internal/workspace"
	"toolrail/tool"
)

// Check returns a finding for each need that a policy refuses, and the policy as it should be.
func Check(source string, p Policy, needs []Need, site *url.URL) (findings []lint.Finding, mended Policy) {
	mended = p
	for _, n := range needs {
		if mended.Allows(n, site) {
			continue
		}
		f := lint.NewFinding("csp-connect", source, "the tools cannot call %s: connect-src lacks %s", n.URL, n.Source())
		if n.Script {
			f = lint.NewFinding("csp-script", source, "the tools' script cannot run: script-src lacks %s", n.Source())
		}
		if wider := mended.With(n); wider.Allows(n, site) {
			mended, f.Fixable = wider, true
		} else {
			f.Message, f.Fix = "the tools' script cannot run: under 'strict-dynamic' it needs a nonce", "Give its script element the page's nonce."
		}
		findings = append(findings, f)
	}
	return findings, mended
}

const header = `(?i)content-security-policy`

var (
	quoted = `"((?:[^"\\]|\\.)*)"`
	meta   = []*regexp.Regexp{
		regexp.MustCompile(`(?is)<meta\s[^>]*?http-equiv\s*=\s*["']?content-security-policy["'\s][^>]*?content\s*=\s*"([^"]*)"`),
		regexp.MustCompile(`(?is)<meta\s[^>]*?content\s*=\s*"([^"]*)"[^>]*?http-equiv\s*=\s*["']?content-security-policy["'\s/>]`),
	}
	// places finds the policies that can be edited, by a file's name or extension.
	places = map[string][]*regexp.Regexp{
		"vercel.json": {
			regexp.MustCompile(`"key"\s*:\s*"` + header + `"\s*,\s*"value"\s*:\s*` + quoted),
			regexp.MustCompile(`"value"\s*:\s*` + quoted + `\s*,\s*"key"\s*:\s*"` + header + `"`),
		},
		"netlify.toml": {regexp.MustCompile(`(?m)^[ \t]*"?` + header + `"?\s*=\s*(?:"""([^"]*)"""|'''((?s:.*?))'''|` + quoted + `)`)},
		"_headers":     {regexp.MustCompile(`(?m)^[ \t]+` + header + `:[ \t]*([^\r\n]*)`)},
		".html":        meta,
		".htm":         meta,
	}
	mention = regexp.MustCompile(header + `(?:[^-]|$)`)
	code    = []string{".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".tsx", ".vue", ".svelte", ".astro"}
)

const maxFile = 4 << 20

// Site checks the policies in a site's folder against what its tools need, and with fix mends those that it can.
func Site(ctx context.Context, dir string, fix bool) (report lint.Report, err error) {
	root, err := workspace.Root(dir)
	if err != nil {
		return report, err
	}
	files := workspace.Unjudged(root)
	contents, names, err := readSite(ctx, files)
	if err != nil {
		return report, err
	}
	needs := needsOf(names, contents)
	if needs == nil {
		report.Findings = append(report.Findings, lint.NewFinding("source-invalid", dir, "a folder is checked as a web site, and nothing in this one calls registerTool; for a module, name its file"))
		return report, nil
	}
	for _, name := range names {
		findings, mended := checkFile(filepath.Join(dir, name), contents[name], needs)
		if fix && mended != contents[name] {
			if err := files.Update(ctx, name, func(now []byte) ([]byte, error) {
				if string(now) != contents[name] {
					return nil, fmt.Errorf("%s changed while it was being checked, and was left as it is", name)
				}
				return []byte(mended), nil
			}); err != nil {
				return report, err
			}
			all := len(findings)
			findings = slices.DeleteFunc(findings, func(f lint.Finding) bool { return f.Fixable })
			report.Fixed += all - len(findings)
		}
		report.Findings = append(report.Findings, findings...)
	}
	return report, nil
}

func readSite(ctx context.Context, files tool.Files) (contents map[string]string, names []string, err error) {
	var mu sync.Mutex
	contents = map[string]string{}
	err = files.Walk(ctx, ".", tool.WalkOptions{}, func(e tool.Entry) error {
		name, extension := path.Base(e.Path()), path.Ext(e.Path())
		if name == "node_modules" {
			return fs.SkipDir
		}
		if !e.Type().IsRegular() || places[name] == nil && places[extension] == nil && !slices.Contains(code, extension) {
			return nil
		}
		file, err := e.Open()
		if err != nil {
			return err
		}
		defer file.Close()
		content, err := io.ReadAll(io.LimitReader(file, maxFile+1))
		mu.Lock()
		defer mu.Unlock()
		if len(content) <= maxFile { // A longer one is a bundle, made of the others.
			contents[e.Path()], names = string(content), append(names, e.Path())
		}
		return err
	})
	slices.Sort(names)
	return contents, names, err
}

func needsOf(names []string, contents map[string]string) (needs []Need) {
	for _, name := range names {
		content := text.Decode([]byte(contents[name]))
		if strings.HasPrefix(path.Ext(name), ".htm") {
			found, _ := Page(content, func(*url.URL) string { return "" }) // The site's own scripts are read as files.
			needs = append(needs, found...)
		} else if registers(string(content)) {
			needs = append(append(needs, Need{Script: true, URL: &url.URL{Path: "/"}}), ScriptNeeds(string(content))...)
		}
	}
	return needs
}

// checkFile changes only the text of the policies, and leaves every other byte.
func checkFile(source, content string, needs []Need) (findings []lint.Finding, mended string) {
	line := func(offset int) int { line, _ := text.Position([]byte(content), offset); return line }
	var spans [][]int
	for _, pattern := range slices.Concat(places[filepath.Base(source)], places[filepath.Ext(source)]) {
		for _, m := range pattern.FindAllStringSubmatchIndex(content, -1) {
			group := 2 + slices.IndexFunc(m[2:], func(i int) bool { return i >= 0 })
			spans = append(spans, m[group:group+2])
		}
	}
	// Behind an entity or an escape a directive would be missed, and one added before it would take its place.
	escaped := slices.ContainsFunc(spans, func(span []int) bool { return strings.ContainsAny(content[span[0]:span[1]], `&\`) })
	if at := mention.FindStringIndex(content); at != nil && (spans == nil || escaped) {
		var sources []string
		for _, n := range needs {
			sources = append(sources, n.Source()+" in "+n.directives()[len(n.directives())-2])
		}
		f := lint.NewFinding("csp-uneditable", source, "this policy cannot be read or edited; it needs %s", strings.Join(slices.Compact(slices.Sorted(slices.Values(sources))), ", "))
		f.Line = line(at[0])
		return []lint.Finding{f}, content
	}
	slices.SortFunc(spans, func(a, b []int) int { return a[0] - b[0] })
	copied := 0
	for _, span := range spans {
		found, policy := Check(source, Policy(content[span[0]:span[1]]), needs, nil)
		for _, f := range found {
			f.Line = line(span[0])
			findings = append(findings, f)
		}
		mended, copied = mended+content[copied:span[0]]+string(policy), span[1]
	}
	return findings, mended + content[copied:]
}
