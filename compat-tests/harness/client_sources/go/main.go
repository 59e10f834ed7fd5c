// Uses Trino's Go client as applications do, and prints what it saw as JSON. Argument: the server's URL.
package main

import (
	"database/sql"
	"encoding/json"
	"errors"
	"log"
	"os"
	"time"

	"github.com/trinodb/trino-go-client/trino"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func rows(db *sql.DB, query string, arguments ...any) [][]any {
	result := must(db.Query(query, arguments...))
	all := [][]any{}
	for result.Next() {
		row := make([]any, len(must(result.Columns())))
		targets := make([]any, len(row))
		for index := range row {
			targets[index] = &row[index]
		}
		check(result.Scan(targets...))
		all = append(all, row)
	}
	check(result.Err())
	return all
}

func errorName(db *sql.DB, query string) string {
	_, err := db.Exec(query)
	var failure *trino.ErrTrino
	if !errors.As(err, &failure) {
		log.Panicf("%s gave %v", query, err)
	}
	return failure.ErrorName
}

func main() {
	address := os.Args[1] + "?catalog=tpch&schema=tiny"
	db, immediate := must(sql.Open("trino", address)), must(sql.Open("trino", address+"&explicitPrepare=false"))
	const byKey = "SELECT name FROM nation WHERE nationkey = ? AND name <> ?"
	instant := time.Date(2020, 2, 29, 1, 2, 3, 456789000, time.UTC)
	seen := map[string]any{
		"types": rows(db, `SELECT true, 9223372036854775807, 1e0, -0.50, 'é', X'00ff', DATE '2020-02-29',
			TIMESTAMP '2020-01-01 01:00:00.123456 +05:30', ARRAY[1, NULL], MAP(ARRAY['a'], ARRAY[1]), NULL`),
		"prepared":   rows(db, byKey, 3, "it's"),
		"immediate":  rows(immediate, byKey, 3, "it's"),
		"parameters": rows(db, "SELECT ?, ?, ?, ?", instant, trino.Date(2020, 2, 29), trino.Numeric("1.50"), []int{1, 2}),
		"paged":      len(rows(db, "SELECT orderkey, comment FROM lineitem")),
		"error":      errorName(db, "SELECT nope"),
	}
	must(db.Exec("CREATE SCHEMA lake.from_go"))
	must(db.Exec("CREATE TABLE lake.from_go.t (id bigint)"))
	seen["inserted"] = must(must(db.Exec("INSERT INTO lake.from_go.t VALUES ?, ?", 1, 2)).RowsAffected())

	unread := must(db.Query("SELECT orderkey AS closed_by_go FROM sf1000.orders"))
	unread.Next()
	check(unread.Close())
	check(json.NewEncoder(os.Stdout).Encode(seen))
}
