# Builds and checks the C client. The repository's Makefile runs this one with the tools fetched.
BUILD := $(abspath ../../.tools/c-build)
CONFIGURE := cmake --log-level=WARNING -DCMAKE_COMPILE_WARNING_AS_ERROR=ON -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF
RUNS ?= 1000000
SEED ?= 1
MAKEFLAGS += --no-print-directory

.PHONY: test lint fuzz sanitized player quic package windows

test: sanitized package windows
	ctest --test-dir $(BUILD)/sanitized --output-on-failure
	$(BUILD)/package/package_test

lint:
	cppcheck --quiet --error-exitcode=1 --std=c99 --enable=warning,performance,portability --inline-suppr \
		-D__GNUC__ -DNGTCP2_VERSION_NUM=0 -Iinclude -Isrc src quic example

fuzz: sanitized
	$(BUILD)/sanitized/test/fuzz ../../docs/vectors.json $(RUNS) $(SEED)

sanitized: $(BUILD)/sanitized/Makefile
	cmake --build $(BUILD)/sanitized

player: $(BUILD)/sanitized/Makefile
	cmake --build $(BUILD)/sanitized --target player

quic: $(BUILD)/release/Makefile
	cmake --build $(BUILD)/release --target worldmesh_quic

# Installs the package, and builds the example and a C++ program on it.
package: $(BUILD)/release/Makefile
	cmake --build $(BUILD)/release --target install
	$(CONFIGURE) -S test/package -B $(BUILD)/package -DCMAKE_PREFIX_PATH=$(BUILD)/installed
	cmake --build $(BUILD)/package

windows: $(BUILD)/windows/Makefile
	cmake --build $(BUILD)/windows
	x86_64-w64-mingw32-gcc -fsyntax-only -include windows.h include/worldmesh.h

$(BUILD)/sanitized/Makefile:
	$(CONFIGURE) -S . -B $(@D) -DCMAKE_BUILD_TYPE=Debug -DWORLDMESH_TESTS=ON

$(BUILD)/release/Makefile:
	$(CONFIGURE) -S . -B $(@D) -DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_INSTALL_MESSAGE=NEVER -DCMAKE_INSTALL_PREFIX=$(BUILD)/installed

$(BUILD)/windows/Makefile:
	$(CONFIGURE) -S . -B $(@D) -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc -DWORLDMESH_QUIC=OFF
