package main

import (
	"bytes"
	"fmt"
	"html"
	"slices"
	"strings"
)

// chart draws each query's throughput on 8 goroutines, over that of database/sql with the plain driver.
func chart(rows []*row) []byte {
	const left, longest, line, top = 200, 460, 19, 46
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *row) bool {
		return r.goroutines != "8" || !strings.HasPrefix(r.work, "Server/") && !strings.HasPrefix(r.work, "SQLite/")
	})
	label := strings.NewReplacer("Server/db=postgres", "PostgreSQL", "Server/db=mysql", "MariaDB", "/work=", ", ")
	scale := float64(longest)
	for _, r := range rows {
		scale = min(scale, longest/r.ratio("sql"))
	}
	height := top + line*len(rows) + 12

	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="720" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="24" font-size="15" font-weight="bold">Throughput over database/sql with the plain driver, 8 goroutines</text>
`, height)
	for i, r := range rows {
		y, ratio := top+line*i, r.ratio("sql")
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="14" fill="#4c8fd6"/><text x="%.0f" y="%[2]d">%.2[8]fx</text>`+"\n",
			left-8, y+12, html.EscapeString(label.Replace(r.work)), left, y, ratio*scale, left+6+max(ratio, 1)*scale, ratio)
	}
	fmt.Fprintf(&svg, `<path d="M%.0f %dV%d" stroke="#333" stroke-dasharray="3"/>`+"\n</svg>\n", left+scale, top-6, height-8)
	return svg.Bytes()
}
