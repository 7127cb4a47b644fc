package tasks

import (
	"slices"
	"time"
)

// by names the index that keeps a list quick, which SQLite would not always choose.
func (v view) by(index string) string { return v.db.Either(`tasks INDEXED BY `+index, `tasks`) }

// list returns tasks by status, then priority, then age.
func (v view) list(in args, limit int) (found []*Task, err error) {
	from := v.by("tasks_of_nobodys_team") + ` WHERE team = '' AND $5 = ''`
	team := ""
	switch set(&team, in.Team); {
	case team != "":
		from = v.by("tasks_of_team") + ` WHERE team != '' AND team = $5`
	case in.Workers:
		from = v.by("tasks_listed") + ` WHERE $5 = ''`
	}
	spans := [][2]int{{0, len(priorities)}}
	if len(in.Priority) > 0 {
		spans = nil
		for rank, priority := range priorities {
			if slices.Contains(in.Priority, priority) {
				spans = append(spans, [2]int{rank, rank})
			}
		}
	}
	for _, status := range statuses {
		if !slices.Contains(in.Status, status) && (len(in.Status) > 0 || !in.Finished && !slices.Contains(unfinished, status)) {
			continue
		}
		for _, span := range spans {
			if len(found) == limit {
				return found, nil
			}
			more, err := v.where(from+` AND org = $1 AND status = $2 AND rank BETWEEN $3 AND $4 ORDER BY rank, seq LIMIT $6`, status, span[0], span[1], team, limit-len(found))
			if found = append(found, more...); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

func (v view) overdue(limit int) ([]*Task, error) {
	return v.where(v.by("tasks_due")+` WHERE org = $1 AND due > 0 AND due < $2 AND status IN ('pending', 'in_progress', 'blocked') ORDER BY due LIMIT $3`,
		time.Now().UnixMilli(), limit)
}

func (v view) projects(limit int) ([]*Task, error) {
	return v.where(v.by("tasks_projects")+` WHERE org = $1 AND project = 1 ORDER BY seq DESC LIMIT $2`, limit)
}

func (v view) children(id string, limit int) ([]*Task, error) {
	return v.where(v.by("tasks_of_parent")+` WHERE org = $1 AND parent != '' AND parent = $2 ORDER BY seq LIMIT $3`, id, limit)
}
