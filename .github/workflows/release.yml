# A tag vVERSION publishes the npm package, the tarballs, the image and the chart. Run by hand, it only builds them.
# It needs the secret NPM_TOKEN.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

concurrency: release

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The test of upgrading builds the previous release from the history.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      # The demo's test makes user namespaces, which Ubuntu otherwise forbids.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: scripts/test

  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    # The image's libraries come from the archive of the Debian that builds it.
    container: node:22-bookworm
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - id: names
        run: |
          version=$(node -p 'require("./package.json").version')
          if [[ $GITHUB_REF_TYPE == tag && $GITHUB_REF_NAME != "v$version" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, and package.json says $version. Make them agree."
            exit 1
          fi
          printf 'version=%s\nimage=%s\n' "$version" "ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/buoy" >>"$GITHUB_OUTPUT"
      - env:
          IMAGE: ${{ steps.names.outputs.image }}:${{ steps.names.outputs.version }}
        run: |
          apt-get update
          npm ci --ignore-scripts
          npm run package -- tarball --arch amd64,arm64
          npm run package -- image --arch amd64,arm64 --tag "$IMAGE"
          npm pack --pack-destination release
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: release

  # The daemon holds an address, from the image and from the tarball, on each real processor.
  try:
    needs: build
    strategy:
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 10
    env:
      ARCH: ${{ matrix.arch }}
      IMAGE: ${{ needs.build.outputs.image }}:${{ needs.build.outputs.version }}
      VERSION: ${{ needs.build.outputs.version }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - run: |
          docker load --input "buoy-$VERSION-image-$ARCH.tar"
          tar -xzf "buoy-$VERSION-linux-$ARCH.tar.gz"
          docker network create --internal --subnet 198.18.0.0/24 lab
          docker run --detach --name buoy --network lab --read-only --cap-drop ALL --cap-add NET_ADMIN --cap-add NET_RAW \
            "$IMAGE" run --vip 198.18.0.100
          sleep 5
          docker logs buoy
          docker exec buoy nft list ruleset
          sudo nsenter --net --target "$(docker inspect --format '{{.State.Pid}}' buoy)" "buoy-$VERSION/bin/buoy" status

  publish:
    if: github.event_name == 'push'
    needs: [test, build, try]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
    env:
      IMAGE: ${{ needs.build.outputs.image }}
      VERSION: ${{ needs.build.outputs.version }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: release
      - name: The image and the chart
        env:
          TOKEN: ${{ github.token }}
        run: |
          sed -i "s|localhost/buoy|$IMAGE|" charts/buoy/values.yaml
          helm package charts/buoy --version "$VERSION" --app-version "$VERSION" --destination release
          skopeo login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          skopeo copy --all --preserve-digests "oci-archive:release/buoy-$VERSION-image.tar" "docker://$IMAGE:$VERSION"
          helm push "release/buoy-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
      - name: The files
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          rm "release/buoy-$VERSION-image.tar"
          (cd release && sha256sum -- *) >SHA256SUMS
          if gh release view "$GITHUB_REF_NAME" >/dev/null 2>&1; then
            gh release upload "$GITHUB_REF_NAME" --clobber release/* SHA256SUMS
          else
            gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes release/* SHA256SUMS
          fi
      # Last, since npm never takes a version twice, and all the rest can be run again.
      - name: The package
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          npm publish "./release/kube-buoy-$VERSION.tgz"
