package document

import (
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"toolrail/internal/document/ooxml"
	"toolrail/internal/testkit/fuzzkit"
	"toolrail/tool"
)

// readsOrRefuses returns a source's text, which must be UTF-8 and cheap to make, unless it is refused as it should be.
func readsOrRefuses(t *testing.T, s Source, size int, view View) string {
	var d Document
	var err error
	fuzzkit.Within(t, 256<<20+2000*size, func() { d, err = new(Reader).Read(t.Context(), s, view) })
	if code := tool.CodeOf(err); err != nil && code != CodeUnreadable && code != tool.CodeTooLarge {
		t.Fatalf("%s: %v", code, err)
	}
	if err == nil && !utf8.ValidString(d.Text) {
		t.Fatalf("the text is not UTF-8: %q", d.Text)
	}
	return d.Text
}

func FuzzPage(f *testing.F) {
	for _, seed := range []string{
		`<base href=/b/><meta http-equiv=refresh content="0;url=x"><main><h1>A</h1><a href="c d">é</a><pre>x</pre><img src=data:x alt=y><ol start=9><li>z</ol></main>`,
		`<table><caption>c<tr><th colspan=999 rowspan=999>a<td><table><tr><td>|</table><tr><td rowspan=0 colspan=-1>b</table>`,
		"é, and then half of another: \xc3",
		"<meta charset=shift_jis>\x82\xa0<math><mi>x</mi></math><select><option selected>o</select><input value=v><sup>2</sup>",
	} {
		f.Add(seed, uint8(len(seed)))
	}
	address, _ := url.Parse("https://example.test/a")
	f.Fuzz(func(t *testing.T, page string, view uint8) {
		const unseen = "<script>unseen()</script>"
		s := Source{Content: []byte(unseen + page), Type: "text/html", URL: address}
		if got := readsOrRefuses(t, s, len(page), []View{Main, Full, Plain}[view%3]); strings.Contains(got, "unseen()") && !strings.Contains(page, "unseen") {
			t.Fatalf("a script is shown: %q", got)
		}
	})
}

// The parts are fuzzed inside a sound archive, whose checksums would otherwise stop every change.
func FuzzOffice(f *testing.F) {
	f.Add(uint8(0), `<document><body><p><pPr><pStyle val="h"/><numPr><numId val="1"/><ilvl val="0"/></numPr></pPr><r><t>a</t><tab/></r><del><r><t>b</t></r></del></p>
		<tbl><tr><tc><tcPr><gridSpan val="2"/></tcPr><p><r><t>c</t></r></p></tc></tr></tbl></body></document>`,
		`<x><style styleId="h"><name val="heading 1"/><basedOn val="h"/></style><abstractNum abstractNumId="0"><lvl ilvl="0"><start val="3"/></lvl></abstractNum><num numId="1"><abstractNumId val="0"/></num></x>`)
	f.Add(uint8(0), "<p><t>"+strings.Repeat("words<!---->", 20_000)+"</t></p>", "")
	f.Add(uint8(1), `<presentation xmlns:r="r"><sldIdLst><sldId r:id="slide"/></sldIdLst></presentation>`, `<sld><sp><nvSpPr><nvPr><ph type="title"/></nvPr></nvSpPr><p><t>a</t></p></sp></sld>`)
	f.Add(uint8(2), `<worksheet><sheetData><row r="2"><c r="A2" t="s"><v>0</v></c><c r="B2"><v>1.5</v></c><c r="C2" s="1"><f>SUM(B2:B3)&amp;MID(A2,1,2)</f></c></row></sheetData></worksheet>`, `<sst><si><t>a</t></si></sst>`)
	f.Add(uint8(2), `<worksheet><sheetData><row><c t="s" s="-1"><v>-1</v></c><c><f t="shared" si="0" ref="B1:B2">INDEX(A1:A2,-1)</f></c></row></sheetData></worksheet>`, ``)
	f.Fuzz(func(t *testing.T, kind uint8, main, other string) {
		parts := []map[string]string{
			{"_rels/.rels": fuzzLinks("officeDocument", "word/d.xml"), "word/d.xml": main, "word/o.xml": other,
				"word/_rels/d.xml.rels": fuzzLinks("styles", "o.xml", "numbering", "o.xml", "footnotes", "o.xml")},
			{"_rels/.rels": fuzzLinks("officeDocument", "ppt/p.xml"), "ppt/p.xml": main, "ppt/s.xml": other, "ppt/_rels/p.xml.rels": fuzzLinks("slide", "s.xml")},
			{"_rels/.rels": fuzzLinks("officeDocument", "xl/workbook.xml"), "xl/worksheets/sheet1.xml": main, "xl/sharedStrings.xml": other,
				"xl/_rels/workbook.xml.rels": fuzzLinks("worksheet", "worksheets/sheet1.xml"),
				"xl/workbook.xml":            `<workbook xmlns:r="` + relationships + `"><sheets><sheet name="S" sheetId="1" r:id="worksheet"/></sheets></workbook>`},
		}[kind%3]
		content, err := ooxml.Pack(parts)
		if err != nil {
			t.Fatal(err)
		}
		readsOrRefuses(t, Source{Content: content}, len(main)+len(other), Main)
	})
}

const relationships = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

// fuzzLinks takes pairs of a kind, which is also the id, and a target.
func fuzzLinks(pairs ...string) string {
	out := `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">`
	for i := 0; i < len(pairs); i += 2 {
		out += `<Relationship Id="` + pairs[i] + `" Type="` + relationships + "/" + pairs[i] + `" Target="` + pairs[i+1] + `"/>`
	}
	return out + "</Relationships>"
}
