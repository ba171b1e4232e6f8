apiVersion: v2
name: gpusoak
description: Checks that a cluster's idle GPUs always compute the right answer
type: application
version: 0.2.0
appVersion: "0.2.0"
