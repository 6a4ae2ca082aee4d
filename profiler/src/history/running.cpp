#include "tidemark/recording/source.hpp"
