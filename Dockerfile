# docker build --tag localhost/buoy:VERSION .
# docker buildx build --platform linux/amd64,linux/arm64 --tag REGISTRY/buoy:VERSION --push .
#
# Nothing is run on the target's architecture, so another one needs no emulation.
FROM node:22-bookworm-slim AS node

FROM --platform=$BUILDPLATFORM node:22-bookworm-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
COPY --from=node /usr/local/bin/node /node/bin/node
COPY --from=node /usr/local/LICENSE /node/LICENSE
RUN apt-get update && npm run package -- rootfs --node /node/bin/node --out /out && mv /out/rootfs-* /rootfs

FROM scratch
COPY --from=build /rootfs /
LABEL org.opencontainers.image.title="buoy"
LABEL org.opencontainers.image.description="Virtual IP addresses for Kubernetes that survive a dead node"
LABEL org.opencontainers.image.licenses="Apache-2.0"
ENV PATH="/usr/local/bin:/usr/sbin"
ENTRYPOINT ["/usr/local/bin/buoy"]
