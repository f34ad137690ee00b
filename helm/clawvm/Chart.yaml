apiVersion: v2
name: clawvm
description: Virtual memory for LLM agents, as a service with its workers and Redis
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.25.0-0"
