# Builds a make project's CUDA code without FFMA. Include it, or leave the Makefile as it is:
#   make -f PREFIX/share/ffmafix/ffmafix.mk -f Makefile FFMAFIX_MODE=exact
# It has no rules, so the project's default goal stays.

# Installed, this file is in PREFIX/share/ffmafix; in a checkout, beside build/. Else PATH serves.
ffmafix_here := $(dir $(lastword $(MAKEFILE_LIST)))
ffmafix_bin := $(dir $(firstword $(realpath $(ffmafix_here)../../bin/ffmafix-nvcc \
                                            $(ffmafix_here)../build/bin/ffmafix-nvcc)))
# make cannot hold a path with a space as one word.
ffmafix_bin := $(if $(wildcard $(ffmafix_bin)ffmafix-nvcc),$(ffmafix_bin))

# Settings go on the command line, where ccache sees them.
ffmafix_option = $(if $(2),'--$(1)=$(subst ','\'',$(2))')
ffmafix_scope = $(call ffmafix_option,$(1)mode,$(FFMAFIX_MODE)) \
                $(call ffmafix_option,$(1)card,$(FFMAFIX_CARD)) \
                $(call ffmafix_option,$(1)rules,$(FFMAFIX_RULES)) \
                $(call ffmafix_option,$(1)allow-arch,$(FFMAFIX_ALLOW_ARCH))

override NVCC = $(strip $(ffmafix_bin)ffmafix-nvcc $(call ffmafix_scope,ffmafix-) \
                        $(call ffmafix_option,ffmafix-written-fma,$(FFMAFIX_WRITTEN_FMA)) \
                        $(call ffmafix_option,ffmafix-exact,$(FFMAFIX_EXACT)))

# A recipe line for after a link, which fails on a finding:  $(FFMAFIX_AUDIT) $@
FFMAFIX_AUDIT = $(strip $(ffmafix_bin)ffmafix audit --no-libraries $(call ffmafix_scope))
