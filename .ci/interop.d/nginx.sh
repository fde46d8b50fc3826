# shellcheck shell=bash
need_debian nginx nginx-light
