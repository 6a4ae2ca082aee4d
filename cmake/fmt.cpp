// The part of fmt that does not depend on its callers. fmt's own src/format.cc does the same, but is not installed.

// Otherwise fmt::print writes straight into a FILE's buffer, and before its start if a flush has just failed, as on a
// full disk. This way it calls fwrite, and throws std::system_error.
#define FMT_USE_FALLBACK_FILE 1

#include <locale>

#include <fmt/format-inl.h>

FMT_BEGIN_NAMESPACE
using namespace detail;  // locale_ref is inside it or beside it, depending on the version

template auto detail::dragonbox::to_decimal(float) noexcept -> dragonbox::decimal_fp<float>;
template auto detail::dragonbox::to_decimal(double) noexcept -> dragonbox::decimal_fp<double>;
template auto detail::thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
template auto detail::decimal_point_impl(locale_ref) -> char;
template auto locale_ref::get<std::locale>() const -> std::locale;
FMT_END_NAMESPACE
