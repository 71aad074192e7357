module github.com/epicenter-dev/epicenter/bench/empty

go 1.26.0
