# shellcheck shell=bash
need_debian ffmpeg ffmpeg
