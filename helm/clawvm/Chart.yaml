apiVersion: v2
name: clawvm
description: Virtual memory for LLM agents, as a service with its workers and Redis
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.25.0-0"
