module github.com/epicenter-dev/epicenter/functions/retrain

go 1.26.0
