module github.com/epicenter-dev/epicenter/functions/predict

go 1.26.0
