#include "analysis/reader/snapshot/unpickler.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "analysis/reader/snapshot/opcodes.hpp"

namespace tidemark::recording::snapshot {
namespace {

static_assert(std::endian::native == std::endian::little, "as a pickle's integers are");

/// Gives an input's bytes in contiguous pieces, through a buffer of constant size.
class ByteWindow {
 public:
  explicit ByteWindow(const ReadBytes& read) : read_{read} {}

  /// Valid until the next call.
  std::string_view take(std::uint64_t count) {
    if (count > unread_.size()) refill(count);
    const std::string_view taken = unread_.substr(0, count);
    unread_.remove_prefix(count);
    return taken;
  }

  template <class Number>
  Number take() {
    std::array<char, sizeof(Number)> bytes{};
    take(bytes.size()).copy(bytes.data(), bytes.size());
    return std::bit_cast<Number>(bytes);
  }

  std::uint64_t position() const noexcept { return bytes_read_ - unread_.size(); }

 private:
  [[gnu::noinline]] void refill(std::uint64_t wanted) {
    if (wanted > max_pickle_text_bytes) {
      throw InvalidInput{fmt::format("the pickle has a string of {} at byte {}, and the limit is {}",
                                     format_size(wanted), position(), format_size(max_pickle_text_bytes))};
    }
    const std::size_t room = std::max<std::size_t>(wanted, 64_KiB);
    std::size_t size = unread_.size();
    std::memmove(buffer_.get(), unread_.data(), size);
    while (size < wanted) {
      const std::size_t count = read_({buffer_.get() + size, room - size});
      if (count == 0) {
        throw InvalidInput{fmt::format("the pickle is cut short after {}: it may not have been fully written or copied",
                                       format_size(bytes_read_))};
      }
      size += count;
      bytes_read_ += count;
    }
    unread_ = {buffer_.get(), size};
  }

  const ReadBytes& read_;
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): unlike a vector's, its pages stay untouched until they are needed
  std::unique_ptr<char[]> buffer_ = std::make_unique_for_overwrite<char[]>(max_pickle_text_bytes);
  std::string_view unread_{buffer_.get(), 0};
  std::uint64_t bytes_read_ = 0;
};

/// Python's stack machine, without the instructions that reach outside the pickle.
class Unpickler {
 public:
  using Value = Pickle::Value;
  using Kind = Pickle::Kind;

  Unpickler(const ReadBytes& read, Pickle& pickle) : input_{read}, pickle_{pickle} {}

  Value run() {
    for (auto opcode = input_.take<Opcode>(); opcode != Opcode::stop; opcode = input_.take<Opcode>()) {
      // Nearly all of a snapshot is references to earlier values, which are spared the jump through the switch.
      if (opcode == Opcode::long_binget) {
        recall(input_.take<std::uint32_t>());
      } else if (opcode == Opcode::binget) {
        recall(input_.take<std::uint8_t>());
      } else {
        execute(opcode);
      }
    }
    if (stack_.size() != 1 || !marks_.empty()) fail("it stops in the middle of a value");
    return stack_.back();
  }

 private:
  void execute(Opcode opcode) {
    using enum Opcode;
    // clang-format off
    switch (opcode) {
      case proto: require_protocol(input_.take<std::uint8_t>()); break;
      case frame: input_.take<std::uint64_t>(); break;  // only a hint for buffering
      case mark: open_mark(); break;
      case pop: stack_.resize(last(1)); break;
      case pop_mark: stack_.resize(close_mark()); break;

      case binput: remember(input_.take<std::uint8_t>()); break;
      case long_binput: remember(input_.take<std::uint32_t>()); break;
      case memoize: remember(memo_.size()); break;

      case none: stack_.push_back(Value::none); break;
      case newfalse: push_integer(0); break;
      case newtrue: push_integer(1); break;
      case binint1: push_integer(input_.take<std::uint8_t>()); break;
      case binint2: push_integer(input_.take<std::uint16_t>()); break;
      case binint: push_signed(input_.take(4)); break;
      case long1: push_signed(input_.take(input_.take<std::uint8_t>())); break;
      case short_binunicode: push_text(input_.take<std::uint8_t>()); break;
      case binunicode: push_text(input_.take<std::uint32_t>()); break;
      case binunicode8: push_text(input_.take<std::uint64_t>()); break;
      case binfloat: push_other(sizeof(double)); break;
      case short_binbytes: push_other(input_.take<std::uint8_t>()); break;
      case binbytes: push_other(input_.take<std::uint32_t>()); break;
      case binbytes8: case bytearray8: push_other(input_.take<std::uint64_t>()); break;

      case empty_list: case empty_tuple: case empty_set: stack_.push_back(pickle_.add_container(Kind::list)); break;
      case empty_dict: stack_.push_back(pickle_.add_container(Kind::dict)); break;
      case tuple1: gather(last(1)); break;
      case tuple2: gather(last(2)); break;
      case tuple3: gather(last(3)); break;
      case tuple: case frozenset: gather(close_mark()); break;
      case append: extend(Kind::list, last(1)); break;
      case appends: case additems: extend(Kind::list, close_mark()); break;
      case setitem: extend(Kind::dict, last(2)); break;
      case setitems: extend(Kind::dict, close_mark()); break;

      case global: refuse_code(take_global_name());
      case stack_global: refuse_code(global_name_on_stack());
      case reduce: case build: case inst: case obj: case newobj: case newobj_ex:
      case ext1: case ext2: case ext4: case persid: case binpersid: refuse_code("an object");
      default: fail(fmt::format("{:#04x} is not an instruction for plain data", static_cast<unsigned>(opcode)));
    }
    // clang-format on
  }

  [[noreturn]] void fail(std::string_view cause) const {
    throw InvalidInput{fmt::format("the pickle is damaged before byte {}: {}", input_.position(), cause)};
  }

  [[noreturn]] static void refuse_code(std::string_view what) {
    throw InvalidInput{fmt::format(
        "the pickle asks for {}, but a PyTorch memory snapshot is plain data. Tidemark reads pickles as data only, "
        "and nothing in this one was run",
        what)};
  }

  std::string take_global_name() {
    constexpr std::size_t longest = 200;
    std::string name;
    for (int lines = 0; lines < 2 && name.size() < longest;) {
      const char letter = input_.take<char>();
      if (letter != '\n') {
        name += letter;
      } else if (++lines == 1) {
        name += '.';
      }
    }
    return quote(name);
  }

  std::string global_name_on_stack() const {
    const std::size_t module = last(2);
    return quote(fmt::format("{}.{}", pickle_.text(stack_[module]), pickle_.text(stack_[module + 1])));
  }

  static void require_protocol(unsigned protocol) {
    if (protocol < 2 || protocol > 5) {
      throw InvalidInput{fmt::format("it is a pickle of protocol {}, and Tidemark reads 2 to 5", protocol)};
    }
  }

  void open_mark() {
    if (marks_.size() == max_pickle_depth) {
      throw InvalidInput{fmt::format("the pickle nests deeper than the limit of {} levels", max_pickle_depth)};
    }
    marks_.push_back(stack_.size());
  }

  /// Where the values since the latest mark begin.
  std::size_t close_mark() {
    if (marks_.empty()) fail("a group ends that never began");
    const std::size_t begin = marks_.back();
    marks_.pop_back();
    return begin;
  }

  /// How many values lie below the latest mark, out of any instruction's reach.
  std::size_t fence() const noexcept { return marks_.empty() ? 0 : marks_.back(); }

  /// Where the last `count` values begin.
  std::size_t last(std::size_t count) const {
    if (stack_.size() - fence() < count) fail("an instruction lacks its operands");
    return stack_.size() - count;
  }

  /// Every writer numbers the memo in order, so that its size is bounded by the input's.
  void remember(std::size_t index) {
    const Value value = stack_[last(1)];
    if (index > memo_.size()) fail(fmt::format("it skips from entry {} of its memo to {}", memo_.size(), index));
    if (index == memo_.size()) {
      memo_.push_back(value);
    } else {
      memo_[index] = value;
    }
  }

  void recall(std::size_t index) {
    if (index >= memo_.size()) fail("it refers to a value that it never stored");
    stack_.push_back(memo_[index]);
  }

  void push_integer(std::uint64_t number) { stack_.push_back(pickle_.add_integer(number)); }
  void push_text(std::uint64_t size) { stack_.push_back(pickle_.add_text(input_.take(size))); }

  void push_other(std::uint64_t size) {
    input_.take(size);
    stack_.push_back(Value::none);
  }

  /// In two's complement, the lowest byte first.
  void push_signed(std::string_view bytes) {
    std::uint64_t number = 0;
    const bool is_negative = !bytes.empty() && static_cast<signed char>(bytes.back()) < 0;
    if (is_negative || bytes.find_first_not_of('\0', sizeof number) != std::string_view::npos) {
      stack_.push_back(Value::none);
    } else {
      std::memcpy(&number, bytes.data(), std::min(bytes.size(), sizeof number));
      push_integer(number);
    }
  }

  /// Replaces the values from `begin` on with a list of them.
  void gather(std::size_t begin) {
    const Value list = pickle_.add_container(Kind::list);
    pickle_.extend(list, std::span{stack_}.subspan(begin));
    stack_.resize(begin);
    stack_.push_back(list);
  }

  /// Moves the values from `begin` on into the container just below them.
  void extend(Kind kind, std::size_t begin) {
    if (begin == fence() || Pickle::kind_of(stack_[begin - 1]) != kind) fail("it adds items to what cannot hold them");
    if (kind == Kind::dict && (stack_.size() - begin) % 2 != 0) fail("a key has no value");
    pickle_.extend(stack_[begin - 1], std::span{stack_}.subspan(begin));
    stack_.resize(begin);
  }

  ByteWindow input_;
  Pickle& pickle_;
  std::vector<Value> stack_;
  std::vector<std::size_t> marks_;
  std::vector<Value> memo_;
};

}  // namespace

Pickle::Value unpickle(const ReadBytes& read, Pickle& pickle) { return Unpickler{read, pickle}.run(); }

}  // namespace tidemark::recording::snapshot
