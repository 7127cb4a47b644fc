package office

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/xuri/excelize/v2"

	"toolrail/internal/document"
	"toolrail/internal/document/ooxml"
	"toolrail/internal/text"
	"toolrail/tool"
)

type edit struct {
	Sheet   string `json:"sheet"`
	Cell    string `json:"cell" jsonschema:"As in B2"`
	Value   any    `json:"value,omitzero" jsonschema:"A text, number or boolean; none empties the cell. Text is never a formula"`
	Formula string `json:"formula,omitzero"`
}

func findSheet(w *document.Workbook, name string) (string, error) {
	for _, sheet := range w.GetSheetList() {
		if name == "" || strings.EqualFold(sheet, name) {
			return sheet, nil
		}
	}
	return "", tool.Errorf(tool.CodeNotFound, "there is no sheet %q", name).WithHint("The sheets are: %s.", text.Join(w.GetSheetList()))
}

func readSheet(ctx context.Context, p *ooxml.Package, in args) (map[string]any, error) {
	w, err := document.OpenWorkbook(p)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	sheet, err := findSheet(w, in.Sheet)
	if err != nil {
		return nil, err
	}
	rows, err := w.Values(ctx, sheet)
	if err == nil && in.Range != "" {
		rows, err = within(rows, in.Range)
	}
	data := map[string]any{"sheet": sheet, "sheets": w.GetSheetList(), "rows": rows}
	if in.want != "" && !in.bare {
		data["table"] = document.Table(rows)
	}
	return data, err
}

func within(rows [][]string, area string) ([][]string, error) {
	first, last, _ := strings.Cut(strings.TrimSpace(area), ":")
	left, top, err := excelize.CellNameToCoordinates(first)
	right, bottom, err1 := excelize.CellNameToCoordinates(cmp.Or(last, first))
	if err != nil || err1 != nil || right < left || bottom < top {
		return nil, tool.Invalidf("$.range is not a cell or a range, as in A1:D20")
	}
	rows = rows[min(top-1, len(rows)):min(bottom, len(rows))]
	for i, row := range rows {
		rows[i] = row[min(left-1, len(row)):min(right, len(row))]
	}
	return rows, nil
}

// editCells returns the changed file, and what each cell held before.
func editCells(ctx context.Context, p *ooxml.Package, edits []edit) (changed []byte, changes []map[string]string, err error) {
	w, err := document.OpenWorkbook(p)
	if err != nil {
		return nil, nil, err
	}
	defer w.Close()
	for _, sheet := range w.GetSheetList() {
		if err := unshare(ctx, w, sheet, edits); err != nil {
			return nil, nil, err
		}
	}
	for i, e := range edits {
		sheet, err := findSheet(w, e.Sheet)
		before, _ := w.GetCellValue(sheet, e.Cell, excelize.Options{RawCellValue: true})
		if formula := formulaAt(w, sheet, e.Cell); formula != "" {
			before = "=" + formula
		}
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = e.apply(w, sheet)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("$.edits[%d]: %w", i, err)
		}
		changes = append(changes, map[string]string{"sheet": sheet, "cell": e.Cell, "before": before})
	}
	if err := dropResults(w); err != nil {
		return nil, nil, err
	}
	saved, err := w.WriteToBuffer()
	return saved.Bytes(), changes, err
}

func (e edit) apply(w *document.Workbook, sheet string) error {
	if _, _, err := excelize.CellNameToCoordinates(e.Cell); err != nil {
		return tool.Invalidf("%q is not a cell, as B2 is", e.Cell)
	}
	switch v := e.Value.(type) {
	case map[string]any, []any:
		return tool.Invalidf("a cell holds a text, a number or a boolean")
	case string:
		if err := document.CheckCell(v); err != nil {
			return err
		}
	}
	if err := w.SetCellValue(sheet, e.Cell, e.Value); err != nil || e.Formula == "" {
		return err
	}
	return document.SetFormula(w.File, sheet, e.Cell, e.Formula)
}
