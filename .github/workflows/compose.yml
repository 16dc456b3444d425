# The only run against Milvus 2.6 and the Docker image. CI itself uses Milvus 2.3 and Lite.
name: Compose

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  contract:
    strategy:
      matrix:
        machine: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.machine }}
    timeout-minutes: 45
    env:
      COMPOSE_FILE: docker-compose.yml:infra/compose/test-ports.yml
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Emulate x86 for MinIO
        if: runner.arch == 'ARM64'
        uses: docker/setup-qemu-action@v3
        with:
          platforms: amd64
      - name: Start the stack
        run: docker compose up --build --detach --wait --wait-timeout 600
      - name: Write and search through the containers
        run: |
          post() { curl --fail-with-body --silent --json "$2" "http://127.0.0.1:8700/v1/$1"; }
          post 'events?wait=refined' '{"scope": "ci", "text": "The kiln was relined."}'
          post search '{"scope": "ci", "query": "kiln"}' | grep relined
      - name: Install
        run: |
          python -m pip install uv
          uv venv
          uv pip install --group dev --editable .
      - name: Run the contract suites
        run: .venv/bin/pytest tests/api/contract tests/stores/log
        env:
          MEMSTREAM_TEST_STACK: external
      - name: Show the logs
        if: failure()
        run: docker compose logs --no-color --tail 200
