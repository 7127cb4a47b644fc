// Package faults holds Toolrail to the promises of docs/reliability.md, on
// real processes that are killed, starved of disk and cut off from their
// database. It runs on Linux.
package faults
