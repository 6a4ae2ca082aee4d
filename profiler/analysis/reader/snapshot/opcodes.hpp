#pragma once

#include <cstdint>

namespace tidemark::recording::snapshot {

/// The instructions of a pickle that Tidemark knows, under their names in Python's `pickletools`.
enum class Opcode : std::uint8_t {
  proto = 0x80,
  frame = 0x95,
  stop = '.',
  mark = '(',
  pop = '0',
  pop_mark = '1',

  binput = 'q',
  long_binput = 'r',
  memoize = 0x94,
  binget = 'h',
  long_binget = 'j',

  none = 'N',
  newtrue = 0x88,
  newfalse = 0x89,
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  long1 = 0x8A,
  binfloat = 'G',
  short_binunicode = 0x8C,
  binunicode = 'X',
  binunicode8 = 0x8D,
  short_binbytes = 'C',
  binbytes = 'B',
  binbytes8 = 0x8E,
  bytearray8 = 0x96,

  empty_list = ']',
  append = 'a',
  appends = 'e',
  empty_tuple = ')',
  tuple = 't',
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  empty_set = 0x8F,
  additems = 0x90,
  frozenset = 0x91,
  empty_dict = '}',
  setitem = 's',
  setitems = 'u',

  // With these, Python would import or call something.
  global = 'c',
  stack_global = 0x93,
  reduce = 'R',
  build = 'b',
  inst = 'i',
  obj = 'o',
  newobj = 0x81,
  newobj_ex = 0x92,
  ext1 = 0x82,
  ext2 = 0x83,
  ext4 = 0x84,
  persid = 'P',
  binpersid = 'Q',
};

}  // namespace tidemark::recording::snapshot
