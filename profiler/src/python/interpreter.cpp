#include "python/interpreter.hpp"

#include <charconv>
#include <span>
#include <string_view>

#include <dlfcn.h>
#include <fmt/format.h>

#include "tidemark/error.hpp"

namespace tidemark::python {
namespace {

void* cpython_symbol(const char* name) { return dlsym(RTLD_DEFAULT, name); }

struct CPythonVersion {
  int major = 0;
  int minor = 0;
};

std::optional<CPythonVersion> cpython_version() {
  if (const auto* hex = static_cast<const unsigned long*>(cpython_symbol("Py_Version"))) {
    return CPythonVersion{static_cast<int>(*hex >> 24U), static_cast<int>((*hex >> 16U) & 0xFFU)};
  }
  // Before 3.11 there is only the text, as in "3.10.13 (main, ...".
  const auto get_version = reinterpret_cast<const char* (*)()>(cpython_symbol("Py_GetVersion"));
  if (get_version == nullptr) return {};
  const std::string_view text = get_version();
  CPythonVersion version;
  const char* dot = std::from_chars(text.begin(), text.end(), version.major).ptr;
  if (dot != text.end()) std::from_chars(dot + 1, text.end(), version.minor);
  return version;
}

/// As UTF-8. Python holds each byte of a file's name that is not valid text as a surrogate, which becomes that byte.
void append_character(std::string& text, std::uint32_t character) {
  const auto append = [&](std::uint32_t byte) { text += static_cast<char>(byte & 0xFFU); };
  if (character < 0x80 || (character >= 0xDC80 && character <= 0xDCFF)) {
    append(character);
    return;
  }
  if (character >= 0xD800 && character <= 0xDFFF) character = 0xFFFD;
  unsigned continuations = 3;
  if (character < 0x10000) continuations = character < 0x800 ? 1 : 2;
  append((0xFF80U >> continuations) | (character >> (6 * continuations)));
  while (continuations-- > 0) append(0x80U | ((character >> (6 * continuations)) & 0x3FU));
}

}  // namespace

std::optional<Interpreter> Interpreter::find() {
  const std::optional<CPythonVersion> version = cpython_version();
  if (!version) return {};
  if (const auto layout = layout_of(version->minor, cpython_symbol("_PyRuntime")); layout && version->major == 3) {
    if (const Interpreter interpreter{version->minor, *layout}; interpreter.is_as_expected()) return interpreter;
  }
  throw Error{
      fmt::format("this is Python {}.{}, and stacks can be read only in the usual builds of CPython 3.10 to 3.14",
                  version->major, version->minor)};
}

Interpreter::Interpreter(int minor, const Layout& layout)
    : minor_{minor}, layout_{layout}, instruction_mask_{minor == 10 ? UINT32_MAX : UINT64_MAX} {
  const auto bind = [&]<class Pointer>(Pointer& pointer, const char* name) {
    pointer = reinterpret_cast<Pointer>(cpython_symbol(name));
    if (pointer == nullptr) has_whole_api_ = false;
  };
  bind(api_.code_type, "PyCode_Type");
  bind(api_.cell_type, "PyCell_Type");
  bind(api_.type_type, "PyType_Type");
  bind(api_.is_finalising, minor >= 13 ? "Py_IsFinalizing" : "_Py_IsFinalizing");
  bind(api_.thread_state, "PyGILState_GetThisThreadState");
  bind(api_.arguments, "Py_GetArgcArgv");
  bind(api_.type_flags, "PyType_GetFlags");
  bind(api_.type_slot, "PyType_GetSlot");
  bind(api_.text_length, "PyUnicode_GetLength");
  bind(api_.text_character, "PyUnicode_ReadChar");
  // Later versions of PyCode_Addr2Line read a tracer's tables, which another thread may be changing.
  if (minor == 10) bind(api_.line_at, "PyCode_Addr2Line");
  if (minor >= 11) bind(api_.location_at, "PyCode_Addr2Location");
  if (minor >= 12) bind(api_.offset_of, "PyUnstable_InterpreterFrame_GetLasti");
}

bool Interpreter::is_as_expected() const noexcept {
  constexpr int tp_dealloc_slot = 52;
  return has_whole_api_ && type_of(api_.code_type) == api_.type_type &&
         field<std::size_t>(api_.code_type, layout_.type_size()) == layout_.code_size &&
         field(api_.code_type, layout_.type_destructor()) == api_.type_slot(api_.code_type, tp_dealloc_slot);
}

std::vector<std::string> Interpreter::arguments() const {
  int count = 0;
  wchar_t** values = nullptr;
  api_.arguments(&count, &values);
  std::vector<std::string> arguments;
  for (const std::wstring_view value : std::span{values, static_cast<std::size_t>(count)}) {
    std::string& argument = arguments.emplace_back();
    for (const wchar_t character : value) append_character(argument, static_cast<std::uint32_t>(character));
  }
  return arguments;
}

Interpreter::Destructor& Interpreter::code_destructor() const noexcept {
  return *reinterpret_cast<Destructor*>(static_cast<std::byte*>(api_.code_type) + layout_.type_destructor());
}

const void* Interpreter::type_of(const void* object) const noexcept {
  return field(object, layout_.object_header - sizeof(void*));
}

[[gnu::hot]] const void* Interpreter::first_argument_of(const Frame* frame) const noexcept {
  const auto local = [&](std::size_t index) {
    const auto reference = field<std::uintptr_t>(frame, layout_.frame_locals + (index * sizeof(void*)));
    return reinterpret_cast<const void*>(reference & ~reference_tags);
  };
  const void* argument = local(0);
  // An argument that a closure uses is in a cell. In 3.10 the cells follow the locals, and a table names their sources.
  if (argument == nullptr && minor_ == 10) {
    constexpr std::size_t co_nlocals = 28;
    constexpr std::size_t co_cellvars = 88;
    constexpr std::size_t co_cell2arg = 96;
    const auto* code = reinterpret_cast<const void*>(code_of(frame));
    const auto* sources = field<const std::ptrdiff_t*>(code, co_cell2arg);
    const auto cells = sources == nullptr ? 0 : field<std::size_t>(field(code, co_cellvars), layout_.object_header);
    for (std::size_t cell = 0; cell < cells; ++cell) {
      if (sources[cell] == 0) argument = local(field<std::uint32_t>(code, co_nlocals) + cell);
    }
  }
  return argument != nullptr && type_of(argument) == api_.cell_type ? field(argument, layout_.object_header) : argument;
}

int Interpreter::line_of(const Frame* frame, const void* code) const noexcept {
  constexpr int instruction_bytes = 2;
  if (minor_ == 10) return api_.line_at(code, static_cast<int>(instruction_of(frame)) * instruction_bytes);
  const int offset = minor_ == 11 ? static_cast<int>(instruction_of(frame) - code_of(frame) - layout_.code_size)
                                  : api_.offset_of(frame);
  int line = 0;
  int unused = 0;
  api_.location_at(code, offset, &line, &unused, &unused, &unused);
  return line;
}

std::string Interpreter::text_of(const void* object) const {
  constexpr unsigned long is_str = 1UL << 28U;
  if (object == nullptr || (api_.type_flags(type_of(object)) & is_str) == 0) return {};
  std::string text;
  const std::ptrdiff_t length = api_.text_length(object);
  for (std::ptrdiff_t i = 0; i < length; ++i) append_character(text, api_.text_character(object, i));
  return text;
}

std::optional<SourceLine> Interpreter::source_of(const Frame* frame) const {
  constexpr std::uint8_t first_shim_owner = 3;
  if (layout_.frame_owner && field<std::uint8_t>(frame, *layout_.frame_owner) >= first_shim_owner) return {};
  const auto* code = reinterpret_cast<const void*>(code_of(frame));
  if (code == nullptr || type_of(code) != api_.code_type) return {};
  const int line = line_of(frame, code);
  if (line <= 0) return {};
  return SourceLine{text_of(field(code, layout_.code_file)), text_of(field(code, layout_.code_name)),
                    static_cast<std::uint32_t>(line)};
}

}  // namespace tidemark::python
