// Report turns the output of "make bench", on standard input, into Markdown tables of median times and a chart.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/perf/benchfmt"
)

// row is one kind of work, under one number of goroutines.
type row struct {
	work, goroutines string
	pools            []string
	seconds          map[string][]float64
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// ratio says how many times as long pool takes as the first. It compares within
// each round, as the machine's speed drifts from one round to the next.
func (r *row) ratio(pool string) float64 {
	first, other := r.seconds[r.pools[0]], r.seconds[pool]
	ratios := make([]float64, min(len(first), len(other)))
	for round := range ratios {
		ratios[round] = other[round] / first[round]
	}
	return median(ratios)
}

var name = regexp.MustCompile(`^(.*)/g=(\d+)/pool=(.*?)(?:-\d+)?$`)

func read(input io.Reader) ([]*row, error) {
	var rows []*row
	reader := benchfmt.NewReader(input, "input")
	for reader.Scan() {
		result, ok := reader.Result().(*benchfmt.Result)
		if !ok {
			continue
		}
		m := name.FindStringSubmatch(result.Name.String())
		seconds, timed := result.Value("sec/op")
		if m == nil || !timed {
			continue
		}
		i := slices.IndexFunc(rows, func(r *row) bool { return r.work == m[1] && r.goroutines == m[2] })
		if i < 0 {
			i, rows = len(rows), append(rows, &row{work: m[1], goroutines: m[2], seconds: map[string][]float64{}})
		}
		r := rows[i]
		if r.seconds[m[3]] == nil {
			r.pools = append(r.pools, m[3])
		}
		r.seconds[m[3]] = append(r.seconds[m[3]], seconds)
	}
	return rows, reader.Err()
}

func duration(seconds float64) string {
	d, unit := time.Duration(seconds*float64(time.Second)), time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}

// table gives each work one line, with a figure for each number of goroutines in every cell.
func table(rows []*row) {
	var header string
	for len(rows) > 0 {
		n := slices.IndexFunc(rows, func(r *row) bool { return r.work != rows[0].work })
		if n < 0 {
			n = len(rows)
		}
		same, pools := rows[:n], rows[0].pools
		rows = rows[n:]
		cell := func(figure func(*row) string) {
			var figures []string
			for _, r := range same {
				figures = append(figures, figure(r))
			}
			fmt.Printf(" %s |", strings.Join(figures, ", "))
		}
		if next := "| Work | " + strings.Join(pools, " | ") + " |"; next != header {
			header = next
			fmt.Printf("\n%s\n|%s\n", header, strings.Repeat("---|", len(pools)+1))
		}
		fmt.Printf("| %s |", same[0].work)
		cell(func(r *row) string { return duration(median(r.seconds[pools[0]])) })
		for _, pool := range pools[1:] {
			cell(func(r *row) string { return fmt.Sprintf("%.2fx", r.ratio(pool)) })
		}
		fmt.Println()
	}
}

func main() {
	chartPath := flag.String("chart", "", "write an SVG chart to this `file`")
	flag.Parse()
	rows, err := read(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	table(rows)
	if *chartPath != "" {
		if err := os.WriteFile(*chartPath, chart(rows), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
