# shellcheck shell=bash
need_debian curl curl
need_debian jq jq
