# See docs/containers.md.

# Any image of Debian 12.
ARG BASE=debian:12-slim
# "source" compiles the proxy. "prebuilt" takes the one rmproxy_*.deb beside this file.
ARG PACKAGE=source

FROM ${BASE} AS source
WORKDIR /src
COPY . .
RUN scripts/build \
 && apt-get install -y --no-install-recommends dpkg-dev file \
 && cpack --config build/CPackConfig.cmake \
 && mkdir /package && mv build/rmproxy_*.deb /package/

FROM scratch AS prebuilt
COPY rmproxy_*.deb /package/

FROM ${PACKAGE} AS package

FROM ${BASE}
COPY --from=package /package /tmp/package
# The user has a fixed number, so that a volume can be given to it from outside.
RUN useradd --uid 10001 --user-group --home-dir /var/lib/rmproxy --shell /usr/sbin/nologin rmproxy \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      /tmp/package/*.deb ca-certificates gss-ntlmssp \
 && install -m 644 /usr/share/rmproxy/container/rmproxy.toml /etc/rmproxy/rmproxy.toml \
 && install -d /etc/rmproxy/endpoints \
 && chmod 755 /etc/rmproxy \
 && rm -rf /tmp/package /var/lib/apt/lists/*

USER 10001:10001
WORKDIR /var/lib/rmproxy
VOLUME /var/lib/rmproxy
EXPOSE 8080 8081
ENTRYPOINT ["rmproxy"]
CMD ["run", "/etc/rmproxy/rmproxy.toml"]
