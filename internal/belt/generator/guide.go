package generator

import (
	"context"
	"fmt"
	"strings"

	"toolrail/internal/document/ooxml"
	"toolrail/tool"
)

// A kind of block is named as its style is in Word.
type kind string

const (
	title    kind = "Title"
	subtitle kind = "Subtitle"
	heading  kind = "Heading1"
	bullet   kind = "ListBullet"
	prompt   kind = "Prompt"
	rule     kind = "WritingLine"
	term     kind = "Term"
)

// A block is one piece of a guide. Only a term has a definition.
type block struct {
	kind             kind
	text, definition string
}

const (
	accent = "1F4E79"
	tint   = "EAF1F8"
)

func (j *job) guide(ctx context.Context) ([]byte, error) {
	switch j.Format {
	case "docx":
		return guideDOCX(j.blocks())
	case "pdf":
		return j.guidePDF(ctx, j.blocks())
	}
	return nil, tool.Errorf(tool.CodeInvalidArguments, "a study guide's $.format is docx or pdf")
}

func (j *job) blocks() []block {
	blocks, room := []block{{kind: title, text: j.Topic}, {kind: subtitle, text: "Study guide"}}, 2
	if j.Length == "medium" {
		room = 4
	}
	add := func(k kind, texts ...string) {
		for _, s := range texts {
			blocks = append(blocks, block{kind: k, text: s})
		}
	}
	section := func(name, field string, items []string) []string {
		if add(heading, name); len(filled(items)) == 0 {
			j.warn("No %s were given, so that section is space to fill in.", field)
			add(rule, make([]string, room+1)...)
		}
		return filled(items)
	}
	add(bullet, section("Learning objectives", "learning_objectives", j.Objectives)...)
	undefined := 0
	for _, s := range section("Key terms", "key_terms", j.Terms) {
		word, definition := label(s)
		if blocks = append(blocks, block{term, word, definition}); definition == "" {
			undefined++
		}
	}
	if undefined > 0 {
		j.warn(`Key terms with space for a definition: %d. Write "term: definition" to print one.`, undefined)
	}
	add(bullet, section("Examples", "examples", j.Examples)...)
	if on(j.SelfCheck) {
		add(heading, "Self-check")
		for i, objective := range filled(j.Objectives) {
			add(prompt, fmt.Sprintf("%d. %s", i+1, objective))
			add(rule, make([]string, room)...)
		}
		if len(filled(j.Objectives)) == 0 {
			add(rule, make([]string, room+1)...)
		}
	}
	if len(j.Citations) > 0 {
		add(heading, "References")
	}
	for _, c := range j.Citations {
		add(bullet, c.String())
	}
	return blocks
}

func paragraph(style kind, text string) string {
	direction, run := "", ""
	if rightToLeft(text) {
		direction, run = "<w:bidi/>", "<w:rPr><w:rtl/></w:rPr>"
	}
	return fmt.Sprintf(`<w:p><w:pPr><w:pStyle w:val="%s"/>%s</w:pPr>%s</w:p>`, style, direction, ooxml.Run(run, text))
}

func guideDOCX(blocks []block) ([]byte, error) {
	var body strings.Builder
	for i, b := range blocks {
		if b.kind != term {
			body.WriteString(paragraph(b.kind, b.text))
			continue
		}
		if blocks[i-1].kind != term { // A heading is always before the terms, and another after.
			body.WriteString(`<w:tbl><w:tblPr><w:tblW w:w="9360" w:type="dxa"/><w:tblBorders>`)
			for _, side := range []string{"top", "left", "bottom", "right", "insideH", "insideV"} {
				body.WriteString(`<w:` + side + ` w:val="single" w:sz="4" w:color="B8C4D0"/>`)
			}
			body.WriteString(`</w:tblBorders><w:tblLayout w:type="fixed"/><w:tblCellMar><w:top w:w="80" w:type="dxa"/><w:left w:w="120" w:type="dxa"/>` +
				`<w:right w:w="120" w:type="dxa"/></w:tblCellMar></w:tblPr><w:tblGrid><w:gridCol w:w="2700"/><w:gridCol w:w="6660"/></w:tblGrid>`)
		}
		fmt.Fprintf(&body, `<w:tr><w:trPr><w:cantSplit/><w:trHeight w:val="520"/></w:trPr>`+
			`<w:tc><w:tcPr><w:shd w:val="clear" w:color="auto" w:fill="%s"/><w:vAlign w:val="center"/></w:tcPr>%s</w:tc><w:tc><w:tcPr><w:vAlign w:val="center"/></w:tcPr>%s</w:tc></w:tr>`,
			tint, paragraph(term, b.text), paragraph("Normal", b.definition))
		if blocks[i+1].kind != term {
			body.WriteString("</w:tbl>")
		}
	}
	const space = ` xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">`
	f := newFile("word/document.xml")
	f.add("word/document.xml", "wordprocessingml.document.main", `<w:document`+space+`<w:body>`+body.String()+
		`<w:sectPr><w:pgSz w:w="12240" w:h="15840"/><w:pgMar w:top="1200" w:right="1440" w:bottom="1200" w:left="1440" w:header="720" w:footer="720" w:gutter="0"/></w:sectPr></w:body></w:document>`,
		"styles", "styles.xml", "numbering", "numbering.xml")
	f.add("word/styles.xml", "wordprocessingml.styles", `<w:styles`+space+wordStyles()+`</w:styles>`)
	f.add("word/numbering.xml", "wordprocessingml.numbering", `<w:numbering`+space+`<w:abstractNum w:abstractNumId="0"><w:lvl w:ilvl="0"><w:numFmt w:val="bullet"/>`+
		`<w:lvlText w:val="•"/><w:pPr><w:ind w:left="500" w:hanging="300"/></w:pPr></w:lvl></w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num></w:numbering>`)
	return f.pack()
}

func wordStyles() string {
	styles := `<w:docDefaults><w:rPrDefault><w:rPr><w:rFonts w:ascii="Arial" w:hAnsi="Arial" w:cs="Arial"/><w:sz w:val="22"/></w:rPr></w:rPrDefault>` +
		`<w:pPrDefault><w:pPr><w:spacing w:after="80"/></w:pPr></w:pPrDefault></w:docDefaults>` +
		`<w:style w:type="paragraph" w:default="1" w:styleId="Normal"><w:name w:val="Normal"/></w:style>`
	strong := func(size int) string {
		return fmt.Sprintf(`<w:b/><w:bCs/><w:color w:val="%s"/><w:sz w:val="%d"/><w:szCs w:val="%[2]d"/>`, accent, size)
	}
	for _, s := range []struct {
		id                   kind
		name, paragraph, run string
	}{
		{title, "Title", "", strong(52)},
		{subtitle, "Subtitle", `<w:pBdr><w:bottom w:val="single" w:sz="12" w:space="6" w:color="` + accent + `"/></w:pBdr>`, `<w:color w:val="5A6672"/><w:sz w:val="26"/>`},
		{heading, "heading 1", `<w:keepNext/><w:spacing w:before="320" w:after="120"/><w:outlineLvl w:val="0"/>`, strong(28)},
		{bullet, "List Bullet", `<w:numPr><w:numId w:val="1"/></w:numPr>`, ""},
		{prompt, "Prompt", `<w:keepNext/><w:spacing w:before="180" w:after="0"/>`, ""},
		{rule, "Writing Line", `<w:pBdr><w:bottom w:val="single" w:sz="4" w:color="B8C4D0"/><w:between w:val="single" w:sz="4" w:color="B8C4D0"/></w:pBdr>` +
			`<w:spacing w:after="0" w:line="440" w:lineRule="exact"/>`, ""},
		{term, "Term", "", "<w:b/><w:bCs/>"},
	} {
		styles += fmt.Sprintf(`<w:style w:type="paragraph" w:styleId="%s"><w:name w:val="%s"/><w:basedOn w:val="Normal"/><w:qFormat/><w:pPr>%s</w:pPr><w:rPr>%s</w:rPr></w:style>`,
			s.id, s.name, s.paragraph, s.run)
	}
	return styles
}
