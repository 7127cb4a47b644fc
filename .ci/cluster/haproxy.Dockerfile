# A stand-in for the official image, from Debian's package: the same place for its settings.
FROM localhost/base
RUN apt-get update -qq && apt-get install -y -qq --no-install-recommends haproxy >/dev/null 2>&1
USER haproxy
CMD ["/usr/sbin/haproxy", "-W", "-db", "-f", "/usr/local/etc/haproxy/haproxy.cfg"]
