#include "tidemark/devices.hpp"
