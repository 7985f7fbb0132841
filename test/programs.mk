# Builds the tests' programs and plugins as a user would, with an installed Systole.
# make -f programs.mk PREFIX=install SOURCE=this-folder BIN=output-folder

FLAGS = -O1 -g1 -Wall -Wextra $(WERROR) -pthread $(MORE_FLAGS)
HEADERS := $(wildcard $(SOURCE)/spmd/*.h* $(SOURCE)/spmd/*/*.h $(SOURCE)/plugins/*.h) \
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

# Programs for the mpi component, if it is installed. Two are also linked without libsystole-mpi.
ifneq ($(wildcard $(PREFIX)/lib/libsystole-mpi.so),)
all: $(patsubst $(SOURCE)/%.c,$(BIN)/%,$(wildcard $(SOURCE)/mpi/*.c)) \
     $(BIN)/mpi/orders_alone $(BIN)/mpi/dataflow_alone \
     $(patsubst $(SOURCE)/%.c,$(BIN)/%.so,$(wildcard $(SOURCE)/mpi/preload/*.c))
endif
mpi_flags = $(shell PKG_CONFIG_PATH=$(PREFIX)/lib/pkgconfig pkg-config --cflags --libs systole-mpi)

$(BIN)/mpi/%: $(SOURCE)/mpi/%.c $(HEADERS)
	@echo "  OSHCC    $(@F)"; mkdir -p $(@D)
	@$(PREFIX)/bin/oshcc -std=gnu11 $(FLAGS) $< -o $@

$(BIN)/mpi/%_alone: $(SOURCE)/mpi/%.c $(HEADERS)
	@echo "  CC       $(@F)"; mkdir -p $(@D)
	@$(CC) -std=gnu11 $(FLAGS) $< -o $@ $(filter-out -lsystole-mpi,$(mpi_flags))

$(BIN)/mpi/preload/%.so: $(SOURCE)/mpi/preload/%.c
	@echo "  PRELOAD  $(@F)"; mkdir -p $(@D)
	@$(CC) -std=gnu11 $(FLAGS) -shared -fPIC $< -o $@ $(filter-out -lsystole%,$(mpi_flags))

.SECONDEXPANSION:
$(BIN)/plugins/%.so: $(SOURCE)/plugins/$$(*D).c $(HEADERS)
	@echo "  PLUGIN   $(@F)"; mkdir -p $(@D)
	@$(CC) -std=gnu11 $(FLAGS) -shared -fPIC -I$(PREFIX)/include $< -o $@
