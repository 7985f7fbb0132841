# make         builds mca_tcp.so
# make check   runs the conformance suite on its three components
NAME = tcp

PKG_CONFIG ?= pkg-config
CXXFLAGS ?= -O2 -g -Wall -Wextra -Wno-missing-field-initializers

# If pkg-config does not know Systole, try the install that is on PATH, or that holds this folder.
installs := $(shell dirname "$$(command -v systole_info)")/../lib/pkgconfig:../../../lib/pkgconfig
ask = $(shell $(PKG_CONFIG) $1 systole 2>/dev/null || \
              PKG_CONFIG_PATH='$(installs)' $(PKG_CONFIG) $1 systole 2>/dev/null)
found = $(or $(call ask,--modversion), \
             $(error $(PKG_CONFIG) cannot find systole: add PREFIX/lib/pkgconfig to PKG_CONFIG_PATH))

all: mca_$(NAME).so

# The engine is a static library, so each transport has its own copy. It needs no libsystole.
%.so: %.cpp
	$(if $(found),)$(CXX) -std=c++20 $(call ask,--cflags) $(CPPFLAGS) $(CXXFLAGS) -shared -fPIC \
	  -pthread -fvisibility=hidden -Wl,--no-undefined $(LDFLAGS) $< -o $@ \
	  $(call ask,--libs-only-L) -lsystole-engine -ldl $(LDLIBS)

check: all
	for framework in rma atomic channel; do \
	  PATH=$(call ask,--variable=bindir):"$$PATH" \
	    systole_check --mca base_component_path "$$PWD" $$framework $(NAME) || exit; \
	done

clean:
	rm -f mca_*.so

.PHONY: all check clean
