module tally

go 1.18
