# A tag such as v1.2.3 publishes the wheel, the image and the chart: see CONTRIBUTING.md.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

concurrency: release-${{ github.ref }}

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - run: make lint test

  release:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
    env:
      REGISTRY: ghcr.io
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - uses: azure/setup-helm@v4
        with: {version: v4.2.0}
      - run: python -m pip install build

      - id: versions
        name: Check the versions against the tag
        run: |
          version=${GITHUB_REF_NAME#v}
          status=0
          agrees() {
            [ "$2" = "$version" ] || { echo "::error::$1 is '$2', but the tag is $GITHUB_REF_NAME."; status=1; }
          }
          chart() { helm show chart helm/clawvm | sed -n "s/^$1: //p" | tr -d '"'; }
          agrees "The version in pyproject.toml" \
            "$(python -c 'import tomllib; print(tomllib.load(open("pyproject.toml", "rb"))["project"]["version"])')"
          agrees "The chart's version" "$(chart version)"
          agrees "The chart's appVersion" "$(chart appVersion)"
          agrees "The first heading of CHANGELOG.md" "$(awk '/^## / { print $2; exit }' CHANGELOG.md)"
          {
            echo "VERSION=$version"
            # A registry takes only lower case.
            echo "IMAGE=$REGISTRY/${GITHUB_REPOSITORY,,}"
          } >> "$GITHUB_ENV"
          exit "$status"

      - id: wheel
        name: Build the wheel
        run: |
          python -m build
          test -f "dist/clawvm-$VERSION-py3-none-any.whl"

      - id: chart
        name: Package the chart, with the published image as its default
        run: |
          cp -r helm/clawvm "$RUNNER_TEMP/clawvm"
          sed -i "s|^  repository: clawvm\$|  repository: $IMAGE|" "$RUNNER_TEMP/clawvm/values.yaml"
          helm lint --strict "$RUNNER_TEMP/clawvm"
          helm package "$RUNNER_TEMP/clawvm" --destination dist
          helm template "dist/clawvm-$VERSION.tgz" | grep -F "image: \"$IMAGE:$VERSION\""

      - id: notes
        name: Write the notes and the checksums
        run: |
          awk '/^## / { seen++; next } seen == 1' CHANGELOG.md > "$RUNNER_TEMP/notes.md"
          cd dist
          sha256sum clawvm-* > SHA256SUMS

      - id: image
        name: Build the image, and run it as the chart does
        run: |
          docker build --file deploy/Dockerfile --tag "$IMAGE:$VERSION" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.version=$VERSION" .
          built=$(docker run --rm --read-only --tmpfs /tmp --network none "$IMAGE:$VERSION" python -c \
            'import clawvm.server.app, clawvm_workers.cli, importlib.metadata as m; print(m.version("clawvm"))')
          test "$built" = "$VERSION"

      # Nothing is published until all of it is built, and the chart only after its image.
      - id: push-image
        name: Publish the image
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker push "$IMAGE:$VERSION"

      - id: push-chart
        name: Publish the chart
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          helm push "dist/clawvm-$VERSION.tgz" "oci://$IMAGE/charts"

      - id: publish
        name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag \
            --title "ClawVM $VERSION" --notes-file "$RUNNER_TEMP/notes.md"
