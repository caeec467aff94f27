// Command tables ends two of the manual's guides with tables made from the code. Its argument is their directory.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/docker"
	"terraform-provider-sandbox/internal/platforms"
)

func main() {
	if err := errors.Join(appendTable("capabilities.md", capabilities()), appendTable("docker.md", inferred())); err != nil {
		log.Fatal(err)
	}
}

func appendTable(guide string, rows [][]string) error {
	file, err := os.OpenFile(filepath.Join(os.Args[1], guide), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	for index, row := range rows {
		if fmt.Fprintln(file, "|", strings.Join(row, " | "), "|"); index == 0 {
			fmt.Fprintln(file, strings.Repeat("|---", len(row))+"|")
		}
	}
	return file.Close()
}

func capabilities() (rows [][]string) {
	add := func(title string, cell func(driver.Capabilities) string) {
		row := []string{title}
		for _, platform := range platforms.Capabilities() {
			row = append(row, cell(platform))
		}
		rows = append(rows, row)
	}
	add("", func(platform driver.Capabilities) string { return fmt.Sprintf("[%s](%[1]s.md)", platform.Platform) })
	features := driver.Features()
	for _, platform := range platforms.Capabilities() {
		features = append(features,
			slices.DeleteFunc(platform.Features, func(own driver.Feature) bool { return slices.Contains(features, own) })...)
	}
	for _, feature := range features {
		title := "`" + feature.Attribute() + "`" + strings.TrimPrefix(string(feature), feature.Attribute())
		if strings.Contains(title, "=") {
			title = "`" + string(feature) + "`"
		}
		add(title, func(platform driver.Capabilities) string {
			if platform.Require(feature) != nil {
				return "no"
			}
			if platform.ChangesInPlace(feature) {
				return "yes, in place"
			}
			return "yes"
		})
	}
	add("Default `isolation_class`", func(platform driver.Capabilities) string { return string(platform.Isolation) })
	add("`ttl_enforcement`", func(platform driver.Capabilities) string { return string(platform.Enforcement) })
	return rows
}

func inferred() [][]string {
	names := func(names []string) string {
		if len(names) == 0 {
			return ""
		}
		return "`" + strings.Join(names, "`, `") + "`"
	}
	rows := [][]string{{"Route", "Sends", "Reads"}}
	for _, route := range docker.Inferred() {
		if route.Keyed {
			route.Sends = append(route.Sends, "Idempotency-Key")
		}
		rows = append(rows,
			[]string{names([]string{route.Method + " " + strings.ReplaceAll(route.Path, "{}", "{id}")}), names(route.Sends), names(route.Reads)})
	}
	return rows
}
