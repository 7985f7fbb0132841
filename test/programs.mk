# Builds the tests' programs and plugins as a user would, with an installed Systole.
# make -f programs.mk PREFIX=install SOURCE=this-folder BIN=output-folder

FLAGS = -O1 -g1 -Wall -Wextra $(WERROR) -pthread
HEADERS := $(wildcard $(SOURCE)/spmd/*.h* $(SOURCE)/plugins/*.h) \
           $(shell find $(SOURCE)/../include -type f)

programs := $(basename $(notdir $(wildcard $(SOURCE)/spmd/*.c $(SOURCE)/spmd/*.cpp)))
plugins := $(basename $(notdir $(wildcard $(SOURCE)/plugins/*.c)))

# Each plugin has a folder to itself, so that a test's base_component_path names just that one.
all: $(programs:%=$(BIN)/%) $(foreach name,$(plugins),$(BIN)/plugins/$(name)/mca_$(name).so)

$(BIN)/%: $(SOURCE)/spmd/%.c $(HEADERS)
	@echo "  OSHCC    $(@F)"; mkdir -p $(@D)
	@$(PREFIX)/bin/oshcc -std=gnu11 $(FLAGS) $< -o $@

$(BIN)/%: $(SOURCE)/spmd/%.cpp $(HEADERS)
	@echo "  OSHC++   $(@F)"; mkdir -p $(@D)
	@$(PREFIX)/bin/oshc++ -std=c++20 $(FLAGS) $< -o $@

.SECONDEXPANSION:
$(BIN)/plugins/%.so: $(SOURCE)/plugins/$$(*D).c $(HEADERS)
	@echo "  PLUGIN   $(@F)"; mkdir -p $(@D)
	@$(CC) -std=gnu11 $(FLAGS) -shared -fPIC -I$(PREFIX)/include $< -o $@
